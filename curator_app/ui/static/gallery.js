// A grid of faces with their points, to select and to accept or reject.

import { call, compareVersions, versionsOf } from "./api.js";
import { drawLabel, legend } from "./marks.js";
import { outboxOf } from "./outbox.js";
import { element, every, mounting, onKeys, reasonField, singleClick } from "./page.js";
import {
  counted,
  findingOf,
  frameOf,
  isUnscored,
  originOf,
  reversalOf,
  sentence,
  standsOut,
  verdictOf,
} from "./wording.js";

const SIDE = 384; // of a tile's canvas, in its own pixels
const POLL_MS = 2000;

function pointsOver(face, scheme, context) {
  const canvas = element("canvas", { width: SIDE, height: SIDE });
  const [x0, y0, x1, y1] = face.box;
  const scale = SIDE / (context * Math.max(x1 - x0, y1 - y0));
  const toTile = ([x, y]) => [SIDE / 2 + scale * (x - (x0 + x1) / 2), SIDE / 2 + scale * (y - (y0 + y1) / 2)];
  if (face.source) drawLabel(canvas.getContext("2d"), face, scheme, toTile, 3, 3.8);
  return canvas;
}

class Gallery {
  chosen = new Set();
  faces = new Map();
  relabelled = new Set();
  tiles = new Map();

  constructor(root, signal, { author, editable }) {
    this.$ = (id) => root.querySelector(`#${id}`);
    this.editable = editable;
    this.$("controls").hidden = !editable;
    this.$("legend").append(...legend(["label", "suspect", "pinned", "hidden", "covered"]));
    if (!editable) return;
    this.outbox = outboxOf(author);
    this.outbox.addEventListener("change", () => this.say("saved", this.outbox.status), { signal });
    this.outbox.addEventListener("answer", (event) => this.answered(event.detail), { signal });
    this.#bindControls(root, signal);
    every(POLL_MS, () => this.fetchNews(), signal);
    // The person may have done something newer in another tab.
    window.addEventListener("focus", () => this.fetchUndo(), { signal });
  }

  #bindControls(root, signal) {
    const actions = {
      all: () => this.choose(this.chosen.size === this.faces.size ? [] : [...this.faces.keys()]),
      accept: () => this.judge([...this.chosen], "accepted"),
      reject: () => this.judge([...this.chosen], "rejected"),
      undo: () => this.send({ type: "undo" }),
    };
    for (const [id, action] of Object.entries(actions)) this.$(id).onclick = singleClick(action);
    this.takeReason = reasonField(this.$("reason"), actions.reject);
    const keys = {
      "Ctrl+a": actions.all,
      a: actions.accept,
      r: actions.reject,
      z: actions.undo,
      "Ctrl+z": actions.undo,
      y: () => this.send({ type: "redo" }),
      Escape: () => this.choose([]),
    };
    onKeys(root, (key) => keys[key] && ((event) => event.repeat || keys[key]()), signal);
  }

  update({ data, setTriggerValue }) {
    this.tellPage = (name, value) => this.outbox.emptied().then(() => setTriggerValue(name, value));
    const sent = JSON.stringify(data);
    if (sent === this.sent) return;
    Object.assign(this, { sent, schemes: { ...this.schemes, ...data.schemes }, context: data.context });
    // The page may have read its faces before an action that has been answered since.
    const faces = data.faces.map((face) => (this.#leadOf(face) < 0 ? this.faces.get(face.id) : face));
    if (this.hasActed) this.fetchUndo();
    this.faces = new Map(faces.map((face) => [face.id, face]));
    this.tiles = new Map(faces.map((face) => [face.id, this.tile(face)]));
    this.$("tiles").replaceChildren(...this.tiles.values());
    this.$("legend").hidden = !data.faces.length;
    if (data.said) this.say("said", data.said);
    this.nameUndo(data.next_undo);
    this.choose([...this.chosen].filter((id) => this.tiles.has(id)));
  }

  say(id, text) {
    this.$(id).textContent = text;
  }

  fetchUndo() {
    call("next_undo").then((undo) => this.outbox.waiting.length || this.nameUndo(undo), console.warn);
  }

  nameUndo(undo) {
    this.say("undoes", undo ? `Undo ${undo}` : "Undo");
    this.$("undo").disabled = !undo;
  }

  tile(face) {
    const open = () => this.editable && this.tellPage("open", face.id);
    const badge = face.conflict ? "conflict" : face.verdict !== "unreviewed" && face.verdict;
    const picture = element(
      "div",
      { className: "face", onclick: (event) => this.clicked(face.id, event.shiftKey), ondblclick: open },
      element("img", { src: face.thumbnail, alt: "The image cannot be read; run curator check", draggable: false }),
      pointsOver(face, this.schemes[face.scheme], this.context),
      badge && element("span", { className: "badge", textContent: badge }),
    );
    const button = (text, run) => element("button", { textContent: text, onclick: singleClick(run) });
    const buttons = [
      button("Accept", () => this.judge([face.id], "accepted")),
      button("Reject", () => this.judge([face.id], "rejected")),
      button("Edit", open),
    ];
    const why = face.verdict === "unreviewed" ? findingOf(face) : verdictOf(face);
    const tile = element(
      "div",
      { className: `tile ${face.verdict}` },
      picture,
      element("p", { textContent: face.name.split("/").at(-1), title: face.name }),
      face.frame && element("p", { className: "quiet frame", textContent: frameOf(face), title: frameOf(face) }),
      element("p", { className: "quiet", textContent: `${originOf(face)} · ${face.split}` }),
      element("p", { className: standsOut(face) ? "why stands-out" : "why", textContent: why, title: why }),
      this.editable && element("div", { className: "buttons" }, ...buttons),
    );
    tile.dataset.face = face.id;
    return tile;
  }

  clicked(id, extend) {
    const ids = [...this.faces.keys()];
    const [from, to] = [ids.indexOf(this.anchor), ids.indexOf(id)].sort((a, b) => a - b);
    if (extend && from >= 0) this.choose([...this.chosen, ...ids.slice(from, to + 1)]);
    else this.choose(this.chosen.has(id) ? [...this.chosen].filter((other) => other !== id) : [...this.chosen, id]);
    this.anchor = id;
  }

  choose(ids) {
    this.chosen = new Set(this.editable ? ids : []);
    for (const [id, tile] of this.tiles) tile.classList.toggle("chosen", this.chosen.has(id));
    this.say("count", this.chosen.size ? `${this.chosen.size} selected` : "Click to select");
    for (const id of ["accept", "reject"]) this.$(id).disabled = !this.chosen.size;
  }

  send(action) {
    for (const id of ["said", "notice"]) this.say(id, "");
    this.hasActed = true;
    this.outbox.send(action);
  }

  judge(ids, verdict) {
    if (!ids.length) return this.say("notice", "Select some faces first.");
    const seen = versionsOf(ids.map((id) => this.faces.get(id)));
    this.send({ type: "judge", seen, verdict, reason: verdict === "rejected" ? this.takeReason() : "" });
    this.choose([...this.chosen].filter((id) => !ids.includes(id)));
  }

  // A tile changes only when the server has said that the change is stored.
  async answered({ action, answer, error }) {
    if (error) {
      this.say("notice", action.seen ? `Not saved: ${error.message}.` : `${sentence(error.message)}.`);
      return this.fetchTiles();
    }
    this.nameUndo(answer.next_undo);
    this.take(answer);
    if (action.type !== "undo" && action.type !== "redo") return;
    this.say("said", reversalOf(action, answer));
    const changedHere = answer.faces.filter((face) => this.faces.has(face.id)).length;
    if (changedHere === answer.count) return;
    await this.fetchTiles();
    this.tellPage("changed", action.token); // faces that belong on this page may have come back
  }

  async fetchTiles() {
    const known = versionsOf([...this.faces.values()]);
    await call("faces", { ids: [...this.faces.keys()], known }).then((answer) => this.take(answer), console.warn);
  }

  // Scores and a model's new labels are taken up unasked. A person's change shows when a verdict on it is refused.
  async fetchNews() {
    if (document.hidden || this.outbox.waiting.length) return;
    const known = versionsOf([...this.faces.values()].filter((face) => !isUnscored(face)));
    const answer = await call("faces", { ids: [...this.faces.keys()], known }).catch(() => ({ faces: [] }));
    if (this.outbox.waiting.length) return;
    const scored = answer.faces.filter((face) => !isUnscored(face) && this.#leadOf(face) === 0);
    const relabelled = answer.faces.filter((face) => face.by_model && this.#leadOf(face) > 0);
    // A verdict must not fall on a label that changed after it was selected.
    for (const face of relabelled) this.chosen.delete(face.id);
    this.take({ faces: [...scored, ...relabelled], schemes: answer.schemes });
    if (!relabelled.length) return;
    for (const face of relabelled) this.relabelled.add(face.id);
    const count = [...this.faces.keys()].filter((id) => this.relabelled.has(id)).length;
    this.say("said", `Learning has run: the teacher has redone ${counted(count, "label")} here.`);
  }

  // How much newer a face is than its tile: NaN if it has none.
  #leadOf(face) {
    return this.faces.has(face.id) ? compareVersions(face.version, this.faces.get(face.id).version) : Number.NaN;
  }

  take({ faces, schemes }) {
    Object.assign(this.schemes, schemes);
    for (const face of faces.filter((one) => this.#leadOf(one) >= 0)) {
      const tile = this.tile(face);
      this.tiles.get(face.id).replaceWith(tile);
      this.tiles.set(face.id, tile);
      this.faces.set(face.id, face);
    }
    this.choose([...this.chosen]);
  }
}

export default mounting(Gallery);
