// The editor: one face at a time on a canvas. Every change goes to the outbox as soon as it is made.

import { UndoStack, call, outbox } from "./api.js";
import { COMMANDS } from "./commands.js";
import { Deck } from "./deck.js";
import { COLOURS, mounting, onKeys } from "./page.js";
import { Panel } from "./panel.js";
import { attachPointer } from "./pointer.js";
import { cornersOf, drawDots, drawRuns } from "./shapes.js";
import { Viewport } from "./viewport.js";

const NUDGE = 2; // screen pixels

class Editor {
  selection = new Set();
  overlays = new Set();
  assisted = localStorage.curatorAssisted === "true";

  constructor(root, signal) {
    this.$ = (id) => root.querySelector(`#${id}`);
    this.canvas = this.$("canvas");
    this.canvas.editor = this; // for browser tests and benchmarks
    this.view = new Viewport(this.canvas);
    this.panel = new Panel(this, this.$);
    this.history = new UndoStack((action) => this.send(action));
    attachPointer(this);
    onKeys((key) => {
      const command = COMMANDS.find((one) => one.keys.includes(key));
      return command && ((event) => this.run(command, event));
    }, signal);
    window.addEventListener("keyup", (event) => event.key === " " && (this.spaceHeld = false), { signal });
    outbox.addEventListener("change", () => this.deck && this.panel.refresh(), { signal });
    outbox.addEventListener("answer", (event) => this.answered(event.detail), { signal });
    const resizes = new ResizeObserver(() => this.face && (this.view.show(this.face), this.draw()));
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  update({ data }) {
    this.reviewer = data.reviewer;
    if (this.deck) return;
    this.deck = new Deck(data, () => this.turn());
    this.deck.start().catch((error) => this.notify(error.message));
  }

  get scheme() {
    return this.deck.schemes[this.face.scheme];
  }

  // A key counts only once the face has been painted, so it never falls on a face that no one saw.
  get ready() {
    return Boolean(this.face) && this.painted === this.face && !this.saving;
  }

  async run(command, event) {
    if ((event.repeat && !command.repeats) || (this.dragging && !command.repeats)) return;
    const face = this.face;
    if (this.saving) await this.saving;
    if (command.always || (this.ready && this.face === face)) command.run(this, event);
    this.draw();
  }

  notify(text = "") {
    this.$("notice").textContent = text;
  }

  turn() {
    const face = this.deck.current?.loaded ? this.deck.current : null;
    if (face !== this.face) {
      Object.assign(this, { face, painted: null, selection: new Set(), fit: null, drawingBox: false, drawn: {}, earlier: null });
      if (face) {
        this.view.show(face);
        requestAnimationFrame(() => setTimeout(() => this.face === face && (this.painted = face)));
        this.fetchDetails();
      }
    }
    this.draw();
  }

  async fetchDetails() {
    const { face, drawn } = this;
    if (!face?.id) return;
    for (const kind of [...this.overlays].filter((one) => one !== "earlier" && (one === "cube" || !(one in drawn))))
      call("overlay", { face: face.id, kind }).then(
        async (found) => {
          if (found.png) found.image = await createImageBitmap(await (await fetch(`data:image/png;base64,${found.png}`)).blob());
          drawn[kind] = found;
          this.draw();
        },
        (error) => this.notify(error.message),
      );
    const events = await call("history", { face: face.id });
    if (face !== this.face) return;
    this.panel.showHistory(events, face.label);
    const earlier = this.earlier ?? events.findLast((event) => event.label && event.label !== face.label && event.scheme === face.scheme);
    drawn.earlier = earlier && { runs: (earlier.scheme === face.scheme ? this.scheme.lines : [...earlier.points.keys()].map((index) => [index])).map((line) => line.map((index) => earlier.points[index])) };
    this.draw();
  }

  // Where each point is on the picture, hidden ones included.
  places() {
    return this.face.points.map((point, index) => point ?? this.face.ghosts[index]);
  }

  draw() {
    if (!this.deck) return;
    this.panel.refresh();
    const { face, view } = this;
    this.canvas.dataset.face = face?.id ?? "";
    if (!face) return;
    const pen = view.begin();
    const onScreen = (runs) => runs.map((run) => run.map(view.toScreen));
    for (const [kind, overlay] of Object.entries(this.drawn).filter(([own, found]) => found && this.overlays.has(own))) {
      if (overlay.runs) drawRuns(pen, onScreen(overlay.runs), COLOURS[kind], 2);
      else pen.drawImage(overlay.image, ...view.toScreen(overlay.box), ...[2, 3].map((side) => (overlay.box[side] - overlay.box[side - 2]) * view.scale));
    }
    if (this.band) drawRuns(pen, [[...cornersOf(this.band), this.band.slice(0, 2)]], COLOURS.chosen, 1);
    if (!face.points) return;
    const [corners, points, places] = [cornersOf(face.box), face.points, this.places()].map((own) => own.map(view.toScreen));
    const some = (indices) => [...indices].map((index) => places[index]);
    drawRuns(pen, [[...corners, corners[0]]], "#fff6", 1);
    drawDots(pen, corners, "#fff9", 3, true);
    drawRuns(pen, this.scheme.lines.map((line) => line.map((index) => points[index])), COLOURS.label, 1.2);
    drawDots(pen, points, COLOURS.label, 3.2);
    drawDots(pen, places.filter((_, index) => !points[index]), "#bbb", 3.2, true);
    drawDots(pen, some(face.suspects), COLOURS.suspect, 4.2);
    drawDots(pen, some(this.fit?.pinned ?? face.human ?? []), COLOURS.pinned, 4.2);
    drawDots(pen, some(this.selection), COLOURS.chosen, 7, true);
  }

  send(action) {
    this.notify();
    return outbox.send({ ...action, reviewer: this.reviewer });
  }

  act(action) {
    this.history.record(this.send({ seen: { [this.face.id]: this.face.label }, ...action }));
  }

  answered({ action, answer, error }) {
    if (error) {
      this.history.forget(action.token);
      this.notify(`Not saved: ${error.message}`);
      if (action.seen) call("faces", { ids: Object.keys(action.seen) }).then((fresh) => this.reveal(fresh));
    } else if (["undo", "add", "restore"].includes(action.type)) this.reveal(answer);
    else {
      this.deck.take(answer);
      for (const face of this.deck.faces) face.label = answer.labels[face.id] ?? face.label;
    }
    if (!outbox.waiting.length && action.type !== "judge") this.fetchDetails();
    if (action.type !== "edit") this.deck.deal();
    this.draw();
  }

  // Bring up a face that the server has changed.
  reveal(answer) {
    const [face] = answer.faces;
    if (!face) return;
    this.deck.take({ ...answer, faces: answer.faces.filter((one, index) => !index || this.deck.faces.some(({ id }) => id === one.id)) }, this.deck.index);
    this.fit = null;
    if (!this.dragging) this.deck.moveTo(this.deck.faces.findIndex(({ id }) => id === face.id));
  }

  judge(verdict, reason = this.$("reason").value) {
    if (!this.face.id) return;
    this.act({ type: "judge", verdict, reason: verdict === "rejected" ? reason : "" });
    this.deck.moveTo(this.deck.index + 1);
  }

  skip() {
    if (this.deck.source.queue) this.send({ type: "skip", queue: this.deck.source.queue, face: this.face.id });
    this.deck.moveTo(this.deck.index + 1);
  }

  addFace(box) {
    this.drawingBox = false;
    if (box) this.history.record(this.send({ type: "add", photo: this.face.photo_id, box }));
  }

  restore(label) {
    this.history.record(this.send({ type: "restore", label }));
  }

  movePoints([dx, dy]) {
    const [face, places] = [this.face, this.places()];
    if (this.assisted) this.fit ??= { start: face.points, pinned: new Set() };
    face.points = face.points.map((point, index) => (this.selection.has(index) ? [places[index][0] + dx, places[index][1] + dy] : point));
    if (!this.assisted) return;
    for (const index of this.selection) this.fit.pinned.add(index);
    this.fit.stale = true;
    this.refitting ??= this.refit(face, this.fit).finally(() => (this.refitting = null));
  }

  // One request at a time, always for the newest positions of the pinned points.
  async refit(face, fit) {
    try {
      while (fit.stale) {
        fit.stale = false;
        const pinned = face.points.map((point, index) => (fit.pinned.has(index) ? point : null));
        const fitted = await call("refit", { scheme: face.scheme, start: fit.start, pinned });
        face.points = face.points.map((point, index) => (fit.pinned.has(index) ? point : fitted[index]));
        this.draw();
      }
    } catch (error) {
      this.notify(`Assisted fit failed: ${error.message}`);
    }
  }

  save() {
    const face = this.face;
    const store = () => this.act({ type: "edit", points: face.points, box: face.box });
    face.suspects = [];
    if (!this.refitting) return store();
    face.held = true;
    this.saving = this.refitting.then(() => {
      this.saving = face.held = null;
      store();
    });
  }

  nudge(steps) {
    if (!this.selection.size) return;
    this.movePoints(steps.map((step) => (step * NUDGE) / this.view.scale));
    this.save();
  }

  replacePoints(points) {
    this.face.ghosts = this.places();
    Object.assign(this, { fit: null }).face.points = points;
    this.save();
  }

  toggleHidden() {
    if (!this.selection.size) return this.notify("Select the points to hide or show first.");
    const [places, hide] = [this.places(), [...this.selection].some((index) => this.face.points[index])];
    this.replacePoints(this.face.points.map((point, index) => (this.selection.has(index) ? (hide ? null : places[index]) : point)));
  }

  mirror() {
    if (!this.face.points || !this.scheme.mirror) return this.notify("This scheme has no left and right.");
    const places = this.places();
    this.replacePoints(this.scheme.mirror.map((index) => this.face.points[index]));
    this.face.ghosts = this.scheme.mirror.map((index) => places[index]);
  }

  selectFeature() {
    if (!this.face?.points) return;
    const groups = Map.groupBy(Object.entries(this.scheme.parts), ([name]) => name.match(/lip|nose/)?.[0] ?? name);
    const features = [...groups.values()].map((parts) => parts.flatMap(([, members]) => members));
    this.selection = new Set([...this.selection, ...features.filter((members) => members.some((index) => this.selection.has(index))).flat()]);
    this.draw();
  }

  toggleAssist() {
    localStorage.curatorAssisted = this.assisted = !this.assisted;
    this.fit = null;
  }

  toggleOverlay(kind) {
    if (!this.overlays.delete(kind)) this.overlays.add(kind);
    this.fetchDetails();
  }

  showEarlier(event) {
    this.earlier = event;
    this.overlays.add("earlier");
    this.fetchDetails();
  }

  setLight(what, value) {
    this.view.light[what] = what === "contrast" ? value : Math.min(Math.max(value, -3), 3);
    this.draw();
  }

  toggleHelp() {
    this.$("help").hidden = !this.$("help").hidden;
  }

  escape() {
    Object.assign(this, { selection: new Set(), drawingBox: false });
    this.$("help").hidden = true;
  }
}

export default mounting(Editor);
