// The operator API, called with this browser's pass.

/** @typedef {import("./stream.js").Problem} Problem */

const PASS = "codex-bridge-pass";
/** @type {Problem} */
export const UNREACHABLE = { code: "no_answer", message: "The bridge does not answer.", fix: "Start it with `codex-bridge run`." };

export const hasPass = () => localStorage.getItem(PASS) !== null;
export const credentials = () => ({ authorization: `Bearer ${localStorage.getItem(PASS)}` });

/** Throws a Problem. @param {string} path @param {BodyInit} [body] */
export async function request(path, body) {
  const response = await fetch(path, { method: body ? "POST" : "GET", headers: credentials(), body }).catch(() => null);
  if (response?.ok) return response;
  throw (await response?.json().catch(() => null)) ?? UNREACHABLE;
}

/** @param {string} path */
export const get = async (path) => (await request(path)).json();

/** @param {string} path @param {object} [body] */
export const post = async (path, body = {}) => (await request(path, JSON.stringify(body))).json();

/** @param {string} code */
export async function signIn(code) {
  localStorage.setItem(PASS, (await post("/console/sign-in", { code })).pass);
}

export function signOut() {
  localStorage.removeItem(PASS);
  location.reload();
}
