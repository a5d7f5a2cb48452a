// Talking to the server, and the outbox that makes sure no action is lost or done twice.

export async function call(name, body) {
  const response = await fetch(`/api/${name}`, { method: "POST", body: JSON.stringify(body) });
  if (response.ok) return response.json();
  const text = await response.text();
  const error = new Error(text.startsWith("{") ? JSON.parse(text).error : text);
  error.refused = response.status === 400; // anything else may pass if it is sent again
  throw error;
}

export const newToken = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("");

// One name a browser tab, which survives its reloads.
export const tab = (sessionStorage.curatorTab ??= newToken());

const PREFIX = "curator-outbox-";
const ABANDONED_MS = 5000;

// Actions wait here, and in the browser's storage, until the server says that they are in the database.
// They go one at a time, in order. Each carries a token, so sending one again does no harm.
class Outbox extends EventTarget {
  waiting = [];
  trouble = "";
  #sending = null;

  constructor() {
    super();
    this.#adopt();
    setInterval(() => (this.waiting.length ? this.#store() : this.#adopt()), ABANDONED_MS / 3);
  }

  // Take over what this tab left before a reload, and what closed tabs left.
  #adopt() {
    for (const key of Object.keys(localStorage).filter((name) => name.startsWith(PREFIX))) {
      const { at, waiting } = JSON.parse(localStorage[key]);
      if (key !== PREFIX + tab && Date.now() - at < ABANDONED_MS) continue;
      localStorage.removeItem(key);
      this.waiting.push(...waiting.map((action) => ({ ...action, sent: true })));
    }
    if (this.waiting.length) this.#changed();
  }

  #store() {
    if (this.waiting.length) localStorage[PREFIX + tab] = JSON.stringify({ at: Date.now(), waiting: this.waiting });
    else localStorage.removeItem(PREFIX + tab);
  }

  #changed() {
    this.#store();
    this.dispatchEvent(new Event("change"));
    if (this.waiting.length) this.#sending ??= this.#drain().finally(() => (this.#sending = null));
  }

  // Returns the token that undoes the action. A run of edits to one face that has not left yet becomes one edit.
  send(action) {
    const last = this.waiting.at(-1);
    const sameFace = last?.type === "edit" && action.type === "edit" && Object.keys(last.seen)[0] in action.seen;
    if (sameFace && !last.sent) Object.assign(last, { points: action.points, box: action.box });
    else this.waiting.push({ ...action, token: newToken() });
    const { token } = this.waiting.at(-1);
    this.#changed();
    return token;
  }

  async #drain() {
    await null;
    while (this.waiting.length) {
      const action = this.waiting[0];
      action.sent = true;
      let answer, error;
      try {
        answer = await call("act", action);
      } catch (caught) {
        error = caught;
      }
      this.trouble = error && !error.refused ? error.message : "";
      if (!this.trouble) {
        this.waiting.shift();
        // Later actions on a face were made on top of the label that this one has just stored.
        for (const later of this.waiting)
          for (const [face, label] of Object.entries(answer?.labels ?? {})) if (face in (later.seen ?? {})) later.seen[face] = label;
        this.dispatchEvent(new CustomEvent("answer", { detail: { action, answer, error } }));
      }
      this.#changed();
      if (this.trouble) await new Promise((resume) => setTimeout(resume, 1000));
    }
  }

  touches(faceId) {
    return this.waiting.some((action) => faceId in (action.seen ?? {}));
  }

  async emptied() {
    while (this.waiting.length) await new Promise((resume) => this.addEventListener("change", resume, { once: true }));
  }

  get status() {
    if (this.trouble) return `Not saved yet, trying again: ${this.trouble}`;
    return this.waiting.length ? "Saving…" : "Saved";
  }
}

export const outbox = new Outbox();

// The tokens of one person's actions. Undoing an undo is a redo.
export class UndoStack {
  done = [];
  undone = [];

  constructor(send) {
    this.send = send;
  }

  record(token) {
    if (this.done.at(-1) !== token) this.done.push(token);
    this.undone = [];
  }

  forget(token) {
    this.done = this.done.filter((other) => other !== token);
  }

  // With nothing of this page's own left, the server takes back the person's latest action.
  undo() {
    this.undone.push(this.send({ type: "undo", target: this.done.pop() }));
  }

  redo() {
    if (this.undone.length) this.done.push(this.send({ type: "undo", target: this.undone.pop() }));
  }
}
