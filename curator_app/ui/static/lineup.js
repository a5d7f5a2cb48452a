// The faces that the editor goes through, with their pictures loaded ahead.

import { call, compareVersions, versionsOf } from "./api.js";

const LOADED = 6; // pictures, on either side of the current one
const REFRESHED = 12; // faces ahead

export class Lineup {
  faces = [];
  index = 0;
  schemes = {};
  summary = null;
  exhausted = false; // no more faces are on their way
  #fetching = null;
  #isStale = false;

  // `source` has a session's `queue`, some `ids` or a `photo`.
  constructor(source, outbox, changed) {
    Object.assign(this, { source, outbox, changed });
  }

  get current() {
    return this.faces[this.index];
  }

  find(id) {
    return this.faces.find((face) => face.id === id);
  }

  async start() {
    await this.outbox.emptied(); // what a reload interrupted is stored before anything is read back
    if (this.source.queue) return this.refresh();
    const answer = await call(this.source.photo ? "photo" : "faces", this.source);
    this.schemes = answer.schemes;
    this.faces = answer.photo && !answer.faces.length ? [answer.photo] : answer.faces;
    this.exhausted = true;
    this.moveTo(0);
  }

  // Known faces take the server's state, unless it is older or changes to them are still on their way.
  // The face on screen keeps the version that was seen, or a verdict could land on one that was not.
  take({ faces, schemes }, evenOnScreen = false) {
    Object.assign(this.schemes, schemes);
    for (const face of faces) {
      const known = this.find(face.id);
      if (!known || known.busy || this.outbox.touches(face.id)) continue;
      const lead = compareVersions(face.version, known.version);
      if (lead < 0 || (lead > 0 && known === this.current && !evenOnScreen)) continue;
      Object.assign(known, face, { ghosts: lead ? face.ghosts : (known.ghosts ?? face.ghosts) });
    }
  }

  // Go to the first face of an answer, which joins the lineup here if it is new.
  show(answer) {
    const [face] = answer.faces;
    this.take(answer, true);
    if (!this.find(face.id)) {
      const replacesBarePhoto = Boolean(this.current) && !this.current.id;
      this.faces.splice(this.index, replacesBarePhoto ? 1 : 0, face);
    }
    this.moveTo(this.faces.indexOf(this.find(face.id)));
  }

  // Bring the faces ahead up to date, one request at a time.
  refresh() {
    this.#isStale = true;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = null;
    });
    return this.#fetching;
  }

  async #fetch() {
    while (this.#isStale) {
      this.#isStale = false;
      const ahead = this.faces.slice(this.index, this.index + REFRESHED).filter((face) => face.id);
      const known = versionsOf(ahead.filter((face) => face.score !== null));
      const { queue } = this.source;
      const answer = await (queue
        ? call("deal", { queue, known })
        : call("faces", { ids: ahead.map(({ id }) => id), known }));
      this.take(answer);
      if (queue) this.#hold(answer, ahead);
      this.moveTo(this.index);
    }
  }

  // Ahead lie the faces that this person has gone back over, and then exactly those that the server holds for them.
  #hold({ faces, held, summary }, ahead) {
    const shown = this.faces.filter((face, index) => index <= this.index || face.isDone);
    const coming = held
      .filter((id) => !shown.some((face) => face.id === id))
      .map((id) => this.find(id) ?? [...faces, ...ahead].find((face) => face.id === id));
    this.faces = [...shown, ...coming];
    this.summary = summary;
    const isSettled = !this.#isStale && !this.outbox.waiting.length;
    this.exhausted = isSettled && !held.length;
    if (isSettled && !this.current && held.length) this.index = this.faces.indexOf(this.find(held[0]));
  }

  skipWhatIsDone() {
    const next = this.faces.findIndex((face, index) => index > this.index && !face.isDone);
    this.moveTo(next < 0 ? this.faces.length : next);
  }

  moveTo(index) {
    this.index = Math.min(Math.max(index, 0), this.faces.length);
    for (const face of this.faces.slice(this.index, this.index + LOADED)) face.loading ??= this.#load(face);
    for (const face of this.faces.slice(0, Math.max(0, this.index - LOADED)).filter((one) => one.loaded)) {
      face.image?.close();
      Object.assign(face, { image: null, loading: null, loaded: false });
    }
    this.changed();
  }

  async #load(face) {
    try {
      const response = await fetch(face.picture);
      if (response.ok) face.image = await createImageBitmap(await response.blob());
      else face.trouble = (await response.json()).error;
    } catch {
      face.trouble = "The picture could not be fetched.";
    }
    face.loaded = true;
    if (face === this.current) this.changed();
  }
}
