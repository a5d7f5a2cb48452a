// The editor: one face at a time on a canvas. Every change goes to the outbox as soon as it is made.

import { call, versionsOf } from "./api.js";
import { COMMANDS, REJECT } from "./commands.js";
import { Lineup } from "./lineup.js";
import { drawLabel, MARKS, placesOf } from "./marks.js";
import { CHANGED_SINCE_SEEN, outboxOf } from "./outbox.js";
import { every, mounting, onKeys, reasonField } from "./page.js";
import { Panel } from "./panel.js";
import { attachPointer } from "./pointer.js";
import { cornersOf, drawMarks, drawRuns } from "./shapes.js";
import { Tools } from "./tools.js";
import { Viewport } from "./viewport.js";
import { isUnscored, reversalOf, sentence } from "./wording.js";

const POLL_MS = 1500;
// Only their answer says which face to show, and how.
const DECIDED_BY_SERVER = ["undo", "redo", "add", "restore", "keep", "convert"];

class Editor {
  overlays = new Set();
  drawn = {}; // each overlay's answer for the face on screen
  isHalted = false; // from a refusal until the person has answered it
  refusal = null; // why a write did not become current, once its face is on screen again
  #refused = []; // the refusals not yet dealt with, that one first

  constructor(root, signal, { author, source }) {
    this.$ = (id) => root.querySelector(`#${id}`);
    this.canvas = this.$("canvas");
    this.canvas.editor = this; // for browser tests and benchmarks
    this.outbox = outboxOf(author);
    this.lineup = new Lineup(source, this.outbox, () => this.showCurrent());
    this.view = new Viewport(this.canvas);
    this.tools = new Tools(this);
    this.panel = new Panel(this, this.$);
    this.takeReason = reasonField(this.$("reason"), (event) => this.run(REJECT, event));
    attachPointer(this);
    this.#listen(root, signal);
    this.lineup.start().catch((error) => this.panel.fail(error.message));
  }

  #listen(root, signal) {
    const handlerOf = (key) => {
      const command = COMMANDS.find((one) => one.keys.includes(key));
      return command && ((event) => this.run(command, event));
    };
    onKeys(root, handlerOf, signal);
    window.addEventListener("keyup", (event) => event.key === " " && this.holdSpace(false), { signal });
    this.outbox.addEventListener("change", () => this.panel.refresh(), { signal });
    this.outbox.addEventListener("answer", (event) => this.answered(event.detail), { signal });
    const resizes = new ResizeObserver(() => {
      if (this.face) this.view.show(this.face);
      this.draw();
    });
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
    every(POLL_MS, () => this.#isWaitingForNews && this.refresh(), signal);
  }

  // Asking renews a reviewer's holds, so an editor that has been left alone does not ask.
  get #isWaitingForNews() {
    const { current, summary } = this.lineup;
    const waitsForFaces = summary && !summary.ended && !current;
    return Boolean(waitsForFaces || (current && isUnscored(current)) || summary?.unscored);
  }

  refresh() {
    return this.lineup.refresh().catch((error) => error.status === 400 && this.panel.fail(error.message));
  }

  get scheme() {
    return this.lineup.schemes[this.face.scheme];
  }

  // A key counts only once the face has been painted, so it never falls on a face that no one saw.
  get ready() {
    const isOnScreen = Boolean(this.face) && this.painted === this.face && this.canvas.clientWidth > 0;
    const awaitsServer = this.outbox.waiting.some((action) => DECIDED_BY_SERVER.includes(action.type));
    return isOnScreen && !awaitsServer && !this.tools.saving && !this.isHalted;
  }

  async run(command, event) {
    if ((event.repeat || this.dragging) && !command.repeats) return;
    const face = this.face;
    if (this.tools.saving) await this.tools.saving;
    const mayRun = this.isHalted
      ? this.refusal && command.afterRefusal
      : command.always || (this.ready && this.face === face);
    if (mayRun) command.run(this, event);
    this.draw();
  }

  notify(text = "") {
    this.$("notice").textContent = text;
  }

  showCurrent() {
    const face = this.lineup.current?.loaded ? this.lineup.current : null;
    if (face !== this.face) {
      Object.assign(this, { face, drawingBox: false, drawn: {}, earlier: null });
      this.tools.selection = new Set();
      this.tools.forgetFit();
      this.panel.showHistory([]);
      if (face) {
        this.view.show(face);
        this.#awaitPaint();
        this.fetchDetails();
      }
    }
    this.draw();
  }

  #awaitPaint() {
    const { face } = this;
    const painted = () => {
      if (this.face === face) this.painted = face;
    };
    this.painted = null;
    requestAnimationFrame(() => setTimeout(painted));
  }

  async #fetchOverlay(face, kind, drawn) {
    try {
      const found = await call("overlay", { face: face.id, kind });
      if (found.png)
        found.image = await createImageBitmap(await (await fetch(`data:image/png;base64,${found.png}`)).blob());
      drawn[kind] = found;
      this.draw();
    } catch (error) {
      this.notify(sentence(error.message));
    }
  }

  async fetchDetails() {
    const { face, drawn } = this;
    if (!face?.id) return;
    for (const kind of this.overlays) {
      if (kind === "cube" || (kind !== "earlier" && !(kind in drawn))) this.#fetchOverlay(face, kind, drawn);
    }
    const events = await call("history", { face: face.id }).catch(() => []);
    if (face !== this.face) return;
    const [label] = face.version;
    this.panel.showHistory(events, label);
    const earlier = this.earlier ?? events.findLast((event) => event.label < label && event.scheme === face.scheme);
    if (earlier) {
      const lines = earlier.scheme === face.scheme ? this.scheme.lines : earlier.points.map((_, index) => [index]);
      drawn.earlier = { runs: lines.map((line) => line.map((index) => earlier.points[index])) };
    }
    this.draw();
  }

  draw() {
    this.panel.refresh();
    const { face, view } = this;
    this.canvas.dataset.face = face?.id ?? "";
    if (!face) return;
    const pen = view.begin();
    for (const kind of this.overlays) this.#drawOverlay(pen, kind, this.drawn[kind] ?? {});
    if (this.band) drawRuns(pen, [[...cornersOf(this.band), this.band.slice(0, 2)]], MARKS.chosen.colour, 1);
    if (!face.points) return;
    const corners = cornersOf(face.box).map(view.toScreen);
    drawRuns(pen, [[...corners, corners[0]]], "#fff6", 1);
    drawMarks(pen, corners, { colour: "#fff9" }, 3);
    drawLabel(pen, face, this.scheme, view.toScreen, 1.2, 3.2);
    const chosen = placesOf(face).filter((_, index) => this.tools.selection.has(index));
    drawMarks(pen, chosen.map(view.toScreen), MARKS.chosen, 7);
  }

  #drawOverlay(pen, kind, { runs, image, box }) {
    const { toScreen, scale } = this.view;
    if (image) pen.drawImage(image, ...toScreen(box), (box[2] - box[0]) * scale, (box[3] - box[1]) * scale);
    if (!runs) return;
    const lines = runs.map((run) => run.map(toScreen));
    drawRuns(pen, lines, MARKS[kind].colour, 2);
    drawMarks(pen, lines.filter((run) => run.length === 1).flat(), { colour: MARKS[kind].colour }, 3);
  }

  send(action) {
    this.notify();
    this.outbox.send({ ...action, queue: this.lineup.source.queue });
  }

  answered({ action, answer, error }) {
    if (error) this.#notStored(action, error);
    else this.#stored(action, answer);
    this.refresh();
    this.draw();
  }

  #stored(action, answer) {
    if (action.type === "undo" || action.type === "redo") this.notify(reversalOf(action, answer));
    if (DECIDED_BY_SERVER.includes(action.type)) return this.#reveal(answer);
    if (answer.late) return this.#refuse({ ids: [answer.faces[0].id], ...answer.late });
    for (const face of this.lineup.faces) face.version = answer.versions[face.id] ?? face.version;
    this.lineup.take(answer, true);
    if (action.type === "edit" && !this.outbox.waiting.length) this.fetchDetails();
  }

  #notStored(action, error) {
    if (!action.seen) return this.notify(`${sentence(error.message)}.`);
    const ids = Object.keys(action.seen).map(Number);
    if (error.status !== CHANGED_SINCE_SEEN) {
      this.notify(`Not saved: ${error.message}.`);
      return this.#showAfresh(ids);
    }
    this.#refuse({ ids, message: error.message });
  }

  // A face's refusals count as one, with the last of its late edits.
  #refuse(refusal) {
    if (!this.isHalted) this.#refused.shift(); // that one has been answered
    const earlier = this.#refused.find(({ ids }) => ids[0] === refusal.ids[0]);
    if (earlier) Object.assign(earlier, refusal);
    else this.#refused.push(refusal);
    if (this.#refused[0].ids[0] === refusal.ids[0]) this.#showRefusal();
  }

  async #showRefusal() {
    const [refusal] = this.#refused;
    this.isHalted = true;
    await this.#showAfresh(refusal.ids);
    await this.refresh(); // the faces after it may be someone else's by now
    if (this.isHalted) this.refusal = refusal;
    this.draw();
  }

  #dismissRefusal() {
    if (this.refusal) this.refusal.lateLabel = null;
    this.isHalted = false;
    this.refusal = null;
    this.outbox.acknowledge();
  }

  useLateEdit() {
    const label = this.refusal?.lateLabel;
    if (!label) return;
    this.#dismissRefusal();
    this.send({ type: "restore", seen: versionsOf([this.face]), label });
  }

  async #showAfresh(ids) {
    const answer = await call("faces", { ids }).catch(() => ({ faces: [] }));
    this.#reveal(answer);
  }

  // Bring up a face that the server has changed.
  #reveal(answer) {
    if (!answer.faces.length || this.dragging) return;
    const { scheme } = this.face ?? {};
    this.lineup.show(answer);
    if (this.face?.scheme !== scheme) this.tools.selection = new Set();
    this.tools.forgetFit();
    this.#awaitPaint();
    this.fetchDetails();
  }

  #goOn() {
    const { lineup, face } = this;
    if (face) face.isDone = true;
    this.#dismissRefusal();
    if (!this.#refused.shift()) lineup.moveTo(lineup.index + 1);
    else if (this.#refused.length) this.#showRefusal();
    else lineup.skipWhatIsDone();
  }

  judge(verdict, reason = "") {
    if (!this.face.id) return;
    if (verdict === "accepted" && this.face.trouble)
      return this.notify("A face that cannot be seen cannot be accepted.");
    this.send({ type: "judge", seen: versionsOf([this.face]), verdict, reason });
    this.#goOn();
  }

  skip() {
    if (this.face?.id && !this.refusal) this.send({ type: "skip", face: this.face.id });
    this.#goOn();
  }

  addFace(box) {
    this.drawingBox = false;
    if (box) this.send({ type: "add", photo: this.face.photo_id, box });
  }

  restore(label) {
    if (this.ready) this.send({ type: "restore", seen: versionsOf([this.face]), label });
  }

  // The working scheme's name, if the label on screen lacks some of its points.
  get convertsTo() {
    return this.face?.source && this.scheme.converts_to;
  }

  convert() {
    if (!this.convertsTo) return;
    this.send({ type: "convert", seen: versionsOf([this.face]) });
    this.notify("Drag each new ring onto its point. Undo brings the old scheme back.");
  }

  toggleBoxDrawing() {
    this.drawingBox = !this.drawingBox;
    this.view.show(this.drawingBox ? { ...this.face, box: null } : this.face);
  }

  holdSpace(isHeld) {
    this.spaceHeld = isHeld;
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
    if (this.refusal?.lateLabel) this.send({ type: "keep", seen: versionsOf([this.face]) });
    this.#dismissRefusal();
    if (this.drawingBox) this.toggleBoxDrawing();
    this.tools.selection = new Set();
    this.$("help").hidden = true;
  }
}

export default mounting(Editor);
