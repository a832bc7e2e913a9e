import { activityPanel } from "./panel.js";

const query = new URLSearchParams(location.search);
document.body.append(activityPanel(query.get("project") ?? "", query.get("token") ?? "").element);
