// A grid of faces with their points, to select and to accept or reject.

import { UndoStack, outbox } from "./api.js";
import { COLOURS, describe, element, mounting, onKeys } from "./page.js";
import { drawDots, drawRuns } from "./shapes.js";

const SIDE = 384;

function pointsOver(face, scheme, context) {
  const canvas = element("canvas", { width: SIDE, height: SIDE });
  const [x0, y0, x1, y1] = face.box;
  const scale = SIDE / (context * Math.max(x1 - x0, y1 - y0));
  const placed = face.points.map((point) => point && [SIDE / 2 + scale * (point[0] - (x0 + x1) / 2), SIDE / 2 + scale * (point[1] - (y0 + y1) / 2)]);
  const pen = canvas.getContext("2d");
  drawRuns(pen, scheme.lines.map((line) => line.map((index) => placed[index])), COLOURS.label, 3);
  drawDots(pen, placed, COLOURS.label, 3.4);
  drawDots(pen, face.suspects.map((index) => placed[index]), COLOURS.suspect, 5.5);
  return canvas;
}

class Gallery {
  chosen = new Set();
  tiles = new Map();

  constructor(root, signal) {
    this.$ = (id) => root.querySelector(`#${id}`);
    this.history = new UndoStack((action) => this.send(action));
    const actions = {
      all: () => this.choose(this.chosen.size === this.faces.length ? [] : this.faces.map((face) => face.id)),
      accept: () => this.judge([...this.chosen], "accepted"),
      reject: () => this.judge([...this.chosen], "rejected"),
      undo: () => this.history.undo(),
    };
    for (const [id, action] of Object.entries(actions)) this.$(id).onclick = action;
    const keys = { "Ctrl+a": actions.all, a: actions.accept, r: actions.reject, z: actions.undo, "Ctrl+z": actions.undo, y: () => this.history.redo(), Escape: () => this.choose([]) };
    onKeys((key) => this.data.editable && keys[key] && ((event) => event.repeat || keys[key]()), signal);
    outbox.addEventListener("change", () => (this.$("saved").textContent = outbox.status), { signal });
    outbox.addEventListener("answer", (event) => this.answered(event.detail), { signal });
  }

  update({ data, setTriggerValue }) {
    this.open = (id) => outbox.emptied().then(() => setTriggerValue("open", id));
    const sent = JSON.stringify(data);
    if (sent === this.sent) return;
    Object.assign(this, { sent, data, faces: [...data.faces] });
    this.$("all").parentElement.hidden = !data.editable;
    this.tiles = new Map(this.faces.map((face) => [face.id, this.tile(face)]));
    this.$("tiles").replaceChildren(...this.tiles.values());
    this.choose([...this.chosen].filter((id) => this.tiles.has(id)));
  }

  tile(face) {
    const badge = face.conflict ? "edited twice" : face.verdict === "unreviewed" ? null : face.verdict;
    const picture = element(
      "div",
      { className: "face", onclick: (event) => this.clicked(face.id, event.shiftKey), ondblclick: () => this.data.editable && this.open(face.id) },
      element("img", { src: face.thumbnail, alt: "The image cannot be read; run curator check", draggable: false }),
      pointsOver(face, this.data.schemes[face.scheme], this.data.context),
      badge && element("span", { className: "badge", textContent: badge }),
    );
    const button = (text, onclick) => element("button", { textContent: text, onclick });
    const buttons = [button("Accept", () => this.judge([face.id], "accepted")), button("Reject", () => this.judge([face.id], "rejected")), button("Edit", () => this.open(face.id))];
    const tile = element(
      "div",
      { className: `tile ${face.verdict}` },
      picture,
      element("p", { textContent: face.name.split("/").at(-1), title: face.name }),
      element("p", { className: "quiet", textContent: describe(face) }),
      element("p", { className: "why", textContent: face.score >= 0.1 ? face.reason : "" }),
      this.data.editable ? element("div", { className: "buttons" }, ...buttons) : null,
    );
    tile.dataset.face = face.id;
    return tile;
  }

  clicked(id, extend) {
    const ids = this.faces.map((face) => face.id);
    const [from, to] = [ids.indexOf(this.anchor), ids.indexOf(id)].sort((a, b) => a - b);
    if (extend && from >= 0) this.choose([...this.chosen, ...ids.slice(from, to + 1)]);
    else this.choose(this.chosen.has(id) ? [...this.chosen].filter((other) => other !== id) : [...this.chosen, id]);
    this.anchor = id;
  }

  choose(ids) {
    this.chosen = new Set(this.data.editable ? ids : []);
    for (const [id, tile] of this.tiles) tile.classList.toggle("chosen", this.chosen.has(id));
    this.$("count").textContent = this.chosen.size ? `${this.chosen.size} selected` : "Click to select, Shift-click for a run";
    this.$("accept").disabled = this.$("reject").disabled = !this.chosen.size;
  }

  send(action) {
    this.$("notice").textContent = "";
    return outbox.send({ ...action, reviewer: this.data.reviewer });
  }

  judge(ids, verdict) {
    if (!ids.length) return;
    const seen = Object.fromEntries(this.faces.filter((face) => ids.includes(face.id)).map((face) => [face.id, face.label]));
    this.history.record(this.send({ type: "judge", seen, verdict, reason: this.$("reason").value }));
    this.choose([...this.chosen].filter((id) => !ids.includes(id)));
  }

  // A tile changes only when the server has said that the change is stored.
  answered({ action, answer, error }) {
    if (error) this.history.forget(action.token);
    this.$("notice").textContent = error?.message ?? (action.type === "undo" ? `${answer.count} changed back` : "");
    Object.assign(this.data.schemes, answer?.schemes);
    for (const face of (answer?.faces ?? []).filter((one) => this.tiles.has(one.id))) {
      this.faces[this.faces.findIndex((one) => one.id === face.id)] = face;
      const tile = this.tile(face);
      this.tiles.get(face.id).replaceWith(tile);
      this.tiles.set(face.id, tile);
    }
    this.choose([...this.chosen]);
  }
}

export default mounting(Gallery);
