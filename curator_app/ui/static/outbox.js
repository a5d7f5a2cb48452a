// Actions wait here, and in the browser's storage, until the server says that they are in the database.
// They go one at a time, in order. Each carries a token, so sending one again does no harm.

import { call } from "./api.js";

const ABANDONED_MS = 5000; // a tab that has not touched its stored actions for this long is closed
const RETRY_MS = 1000;
const REFUSALS = [400, 409]; // anything else may pass if it is sent again
export const CHANGED_SINCE_SEEN = 409;

const newToken = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("");

sessionStorage.curatorTab ??= newToken(); // survives the tab's reloads

class Outbox extends EventTarget {
  waiting = [];
  trouble = "";
  wasRefused = false; // the latest action
  #sending = null;
  #author;
  #prefix;
  #key;

  constructor(author, prefix) {
    super();
    this.#author = author;
    this.#prefix = prefix;
    this.#key = prefix + sessionStorage.curatorTab;
    this.#adopt();
    setInterval(() => (this.waiting.length ? this.#store() : this.#adopt()), ABANDONED_MS / 3);
  }

  // Take over what this tab left before a reload, and what closed tabs left.
  #adopt() {
    for (const key of Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix))) {
      const { at, waiting } = JSON.parse(localStorage[key]);
      if (key !== this.#key && Date.now() - at < ABANDONED_MS) continue;
      localStorage.removeItem(key);
      this.waiting.push(...waiting.map((action) => ({ ...action, sent: true })));
    }
    if (this.waiting.length) this.#changed();
  }

  #store() {
    if (this.waiting.length) localStorage[this.#key] = JSON.stringify({ at: Date.now(), waiting: this.waiting });
    else localStorage.removeItem(this.#key);
  }

  #changed() {
    this.#store();
    this.dispatchEvent(new Event("change"));
    if (!this.waiting.length) return;
    this.#sending ??= this.#drain().finally(() => {
      this.#sending = null;
    });
  }

  // Actions of one `run`, such as the nudges of a held key, become one for as long as they have not left.
  send(action) {
    const last = this.waiting.at(-1);
    if (action.run && last?.run === action.run && !last.sent) Object.assign(last, action, { seen: last.seen });
    else this.waiting.push({ ...action, ...this.#author, token: newToken() });
    this.#changed();
  }

  async #drain() {
    await null;
    while (this.waiting.length) {
      const action = this.waiting[0];
      action.sent = true;
      const { answer, error } = await call("act", action).then(
        (answer) => ({ answer }),
        (error) => ({ error }),
      );
      this.trouble = error && !REFUSALS.includes(error.status) ? error.message : "";
      if (!this.trouble) {
        this.waiting.shift();
        this.wasRefused = Boolean(error && action.seen);
        if (error) this.#dropUndos();
        else this.#buildOn(answer.versions);
        this.dispatchEvent(new CustomEvent("answer", { detail: { action, answer, error } }));
      }
      this.#changed();
      if (this.trouble) await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  // Later actions on a face were made on top of what has just been stored.
  #buildOn(versions) {
    for (const { seen = {} } of this.waiting) {
      for (const face of Object.keys(seen)) seen[face] = versions[face] ?? seen[face];
    }
  }

  // An undo that was meant for a refused action would take back the one before it.
  #dropUndos() {
    this.waiting = this.waiting.filter((action) => action.type !== "undo" && action.type !== "redo");
  }

  // The person has dealt with a refusal.
  acknowledge() {
    this.wasRefused = false;
  }

  touches(faceId) {
    return this.waiting.some((action) => faceId in (action.seen ?? {}));
  }

  async emptied() {
    while (this.waiting.length) await new Promise((resume) => this.addEventListener("change", resume, { once: true }));
  }

  get status() {
    if (this.trouble) return `Not saved yet, trying again: ${this.trouble}`;
    if (this.waiting.length) return "Saving…";
    return this.wasRefused ? "Not saved" : "Saved";
  }
}

const outboxes = new Map();

// One person's in one workspace. Whoever else comes to this address leaves it alone.
export function outboxOf({ workspace, reviewer }) {
  const prefix = `curator-outbox:${workspace}:${encodeURIComponent(reviewer)}:`;
  if (!outboxes.has(prefix)) outboxes.set(prefix, new Outbox({ workspace, reviewer }, prefix));
  return outboxes.get(prefix);
}
