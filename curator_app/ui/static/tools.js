// Changing the label on screen: selecting, moving, hiding, covering and mirroring points, and assisted fit.

import { call, versionsOf } from "./api.js";
import { placesOf } from "./marks.js";

const NUDGE = 2; // screen pixels

export class Tools {
  selection = new Set();
  assisted = localStorage.curatorAssisted === "true";
  refitting = null;
  saving = null;
  #fitStart = null; // the points before assisted fit began on this label
  #isFitStale = false;

  constructor(editor) {
    this.editor = editor;
  }

  get face() {
    return this.editor.face;
  }

  forgetFit() {
    this.#fitStart = null;
  }

  toggleAssist() {
    this.assisted = !this.assisted;
    localStorage.curatorAssisted = this.assisted;
    this.forgetFit();
  }

  selectAll() {
    this.selection = new Set(this.face.points?.keys());
  }

  // Lists of points. The lips are one feature, and so is the nose.
  get #features() {
    const groups = Map.groupBy(
      Object.entries(this.editor.scheme.parts),
      ([name]) => name.match(/lip|nose/)?.[0] ?? name,
    );
    return [...groups.values()].map((parts) => parts.flatMap(([, members]) => members));
  }

  selectFeature() {
    if (!this.face?.points) return;
    const touched = this.#features.filter((members) => members.some((index) => this.selection.has(index)));
    this.selection = new Set([...this.selection, ...touched.flat()]);
  }

  #selectOnly(index) {
    this.selection = new Set([index]);
    this.editor.view.reveal(placesOf(this.face)[index]);
  }

  // `direction` is 1 or -1.
  selectNextPoint(direction) {
    const { points, suspects } = this.face;
    if (!points) return;
    const last = [...this.selection].at(-1);
    if (last !== undefined) this.#selectOnly((last + direction + points.length) % points.length);
    else this.#selectOnly(direction > 0 ? (suspects[0] ?? 0) : points.length - 1);
  }

  // A point outside every feature counts as one.
  selectNextFeature() {
    if (!this.face.points) return;
    const inner = new Set(this.#features.flatMap((members) => members.toSorted((a, b) => a - b).slice(1)));
    const last = [...this.selection].at(-1) ?? -1;
    this.#selectOnly([...this.face.points.keys()].find((index) => index > last && !inner.has(index)) ?? 0);
  }

  // Gives each selected point a new place, or null to hide it. A person has now placed those points.
  #place(placeOf) {
    const { face, selection } = this;
    face.ghosts = placesOf(face);
    face.points = face.points.map((point, index) => (selection.has(index) ? placeOf(face.ghosts[index]) : point));
    face.pinned = [...new Set([...face.pinned, ...selection])];
  }

  move([dx, dy]) {
    if (this.assisted) this.#fitStart ??= this.face.points;
    this.#place(([x, y]) => [x + dx, y + dy]);
    if (!this.assisted) return;
    this.#isFitStale = true;
    this.refitting ??= this.#refit(this.face, this.#fitStart).finally(() => {
      this.refitting = null;
    });
  }

  // One request at a time, always for the newest positions of the pinned points.
  async #refit(face, start) {
    try {
      while (this.#isFitStale) {
        this.#isFitStale = false;
        const pinned = face.points.map((point, index) => (face.pinned.includes(index) ? point : null));
        const fitted = await call("refit", { scheme: face.scheme, start, pinned });
        face.points = face.points.map((point, index) => (face.pinned.includes(index) ? point : fitted[index]));
        this.editor.draw();
      }
    } catch (error) {
      this.editor.notify(`Assisted fit failed: ${error.message}`);
    }
  }

  save(more = {}) {
    const { face } = this;
    const store = () => {
      const { points, box, pinned, covered } = face;
      this.editor.send({ type: "edit", seen: versionsOf([face]), points, box, pinned, covered, ...more });
    };
    Object.assign(face, { suspects: [], score: null });
    if (!this.refitting) return store();
    face.busy = true;
    this.saving = this.refitting.then(() => {
      this.saving = null;
      face.busy = false;
      store();
    });
  }

  nudge(steps) {
    if (!this.selection.size) return;
    this.move(steps.map((step) => (step * NUDGE) / this.editor.view.scale));
    this.save({ run: `nudge ${this.face.id}` });
  }

  toggleHidden() {
    if (!this.selection.size) return this.editor.notify("Select the points to hide or show first.");
    const hides = [...this.selection].some((index) => this.face.points[index]);
    this.#place((place) => (hides ? null : place));
    this.forgetFit();
    this.save();
  }

  toggleCovered() {
    const { face, selection } = this;
    if (!selection.size) return this.editor.notify("Select the points that are covered first.");
    const covers = [...selection].some((index) => !face.covered.includes(index));
    face.covered = [...face.covered.filter((index) => !selection.has(index)), ...(covers ? selection : [])];
    this.save();
  }

  mirror() {
    const { face } = this;
    const twins = face.points && this.editor.scheme.mirror;
    if (!twins) return this.editor.notify("This scheme has no left and right.");
    const places = placesOf(face);
    Object.assign(face, {
      points: twins.map((index) => face.points[index]),
      ghosts: twins.map((index) => places[index]),
      pinned: face.pinned.map((index) => twins[index]),
      covered: face.covered.map((index) => twins[index]),
    });
    this.forgetFit();
    this.save({ mirrored: true });
  }
}
