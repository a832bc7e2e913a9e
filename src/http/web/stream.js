// Server-sent events that reconnect. EventSource can send no header, and gives up on an error status.

const FIRST_RETRY_MS = 500;
const SLOWEST_RETRY_MS = 30_000;
/** Three missed heartbeats. */
const SILENCE_MS = 45_000;

/** @typedef {{code: string, message: string, fix: string}} Problem */

/**
 * Returns a function that ends the stream.
 * @param {string} url
 * @param {HeadersInit} headers
 * @param {(data: any) => void} onEvent
 * @param {(refusal: Problem | null) => void} onOutage
 */
export function listen(url, headers, onEvent, onOutage) {
  let isWanted = true;
  let retryMs = FIRST_RETRY_MS;
  let attempt = new AbortController();
  let watchdog = 0;

  async function read() {
    const response = await fetch(url, { headers, signal: attempt.signal });
    if (!response.ok || !response.body) return response.json();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let line = "";
    for (;;) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
      const { value } = await reader.read();
      if (value === undefined) return null;
      const [rest, ...starts] = value.split("\n");
      line += rest;
      for (const start of starts) {
        if (line.startsWith("data: ")) {
          retryMs = FIRST_RETRY_MS;
          onEvent(JSON.parse(line.slice("data: ".length)));
        }
        line = start;
      }
    }
  }

  (async () => {
    while (isWanted) {
      attempt = new AbortController();
      const refusal = await read().catch(() => null);
      attempt.abort();
      clearTimeout(watchdog);
      if (isWanted) onOutage(refusal);
      await new Promise((resume) => setTimeout(resume, retryMs));
      retryMs = Math.min(retryMs * 2, SLOWEST_RETRY_MS);
    }
  })();
  return () => {
    isWanted = false;
    attempt.abort();
  };
}
