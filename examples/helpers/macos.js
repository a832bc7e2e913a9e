// Read-only helpers for Calendar, Reminders, Contacts and Mail. They have never been run on a Mac.
//
//   echo '{"query":"Call Owner"}' | osascript -l JavaScript macos.js contacts

const MAX_ITEMS = 20;
const DAY_MS = 24 * 60 * 60 * 1000;
/** @type {{Application: (name: string) => any, ObjC: any, $: any}} */
const jxa = /** @type {any} */ (globalThis);

/**
 * Fetches each property for all items at once, since every Apple event is slow.
 * @param {any} items
 * @param {string[]} properties
 * @returns {Record<string, any>[]}
 */
function table(items, properties) {
  /** @type {any[][]} */
  const columns = properties.map((property) => items[property]());
  return columns[0].map((_, row) => Object.fromEntries(properties.map((name, at) => [name, columns[at][row]])));
}

/** @returns {string} */
function query() {
  jxa.ObjC.import("Foundation");
  const data = jxa.$.NSFileHandle.fileHandleWithStandardInput.readDataToEndOfFile;
  const text = jxa.$.NSString.alloc.initWithDataEncoding(data, jxa.$.NSUTF8StringEncoding);
  return JSON.parse(jxa.ObjC.unwrap(text)).query ?? "";
}

/**
 * @param {string} text
 * @returns {string[]}
 */
function words(text) {
  return text.toLowerCase().match(/[\p{L}\p{N}]{2,}/gu) ?? [];
}

/** @type {Record<string, {source: string, read: () => Record<string, any>[]}>} */
const HELPERS = {
  calendar: {
    source: "macOS Calendar: the next two days. A repeating event appears only on its first date",
    read() {
      const now = new Date();
      const soon = { _and: [{ endDate: { ">": now } }, { startDate: { "<": new Date(+now + 2 * DAY_MS) } }] };
      /** @type {any[]} */
      const calendars = jxa.Application("Calendar").calendars();
      return calendars
        .flatMap((calendar) => table(calendar.events.whose(soon), ["summary", "startDate", "endDate", "location"]))
        .sort((a, b) => a.startDate - b.startDate);
    },
  },
  reminders: {
    source: "macOS Reminders: open ones, the earliest due first",
    read() {
      const open = jxa.Application("Reminders").reminders.whose({ completed: false });
      const never = Number.MAX_SAFE_INTEGER;
      return table(open, ["name", "dueDate"]).sort((a, b) => (a.dueDate ?? never) - (b.dueDate ?? never));
    },
  },
  contacts: {
    source: "macOS Contacts: the people whom the message names",
    read() {
      const said = new Set(words(query()));
      const people = jxa.Application("Contacts").people;
      return table(people, ["id", "name"])
        .filter(({ name }) => words(name ?? "").some((word) => word.length > 2 && said.has(word)))
        .slice(0, MAX_ITEMS)
        .map(({ id, name }) => ({
          name,
          phones: people.byId(id).phones.value(),
          emails: people.byId(id).emails.value(),
        }));
    },
  },
  mail: {
    source: "macOS Mail: senders and subjects of the last two days' unread mail",
    read() {
      const recent = { _and: [{ readStatus: false }, { dateReceived: { ">": new Date(Date.now() - 2 * DAY_MS) } }] };
      const unread = jxa.Application("Mail").inbox.messages.whose(recent);
      return table(unread, ["sender", "subject", "dateReceived"]).sort((a, b) => b.dateReceived - a.dateReceived);
    },
  },
};

/**
 * osascript calls this with the arguments, and prints what it returns.
 * @param {string[]} argv
 * @returns {string}
 */
// eslint-disable-next-line no-unused-vars
function run([name]) {
  const helper = HELPERS[name];
  if (!helper) {
    return JSON.stringify({ ok: false, error: `Name one of: ${Object.keys(HELPERS).join(", ")}.` });
  }
  const items = helper.read();
  return JSON.stringify({ provenance: helper.source, total: items.length, items: items.slice(0, MAX_ITEMS) });
}
