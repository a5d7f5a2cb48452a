// The faces that the editor goes through, with their pictures loaded ahead.

import { call, outbox, tab } from "./api.js";

const AHEAD = 6;

export class Deck {
  faces = [];
  index = 0;
  schemes = {};
  summary = null;
  exhausted = false;
  #dealing = null;

  constructor(source, changed) {
    Object.assign(this, { source, changed });
  }

  get current() {
    return this.faces[this.index];
  }

  async start() {
    await outbox.emptied(); // what a reload interrupted is stored before anything is read back
    if (this.source.queue) return this.deal();
    if (this.source.photo) this.faces = [await call("photo", this.source)];
    else this.take(await call("faces", this.source));
    this.exhausted = true;
    this.moveTo(0);
  }

  // New faces join the end. Known ones take the server's state, unless changes to them are still on their way.
  take({ faces, schemes }, position = this.faces.length) {
    Object.assign(this.schemes, schemes);
    for (const face of faces) {
      const known = this.faces.find((one) => one.id === face.id);
      if (!known) this.faces.splice(position++, 0, face);
      else if (!outbox.touches(face.id) && !known.held) Object.assign(known, face, { ghosts: known.ghosts ?? face.ghosts });
    }
  }

  deal() {
    if (!this.source.queue) return null;
    this.again = Boolean(this.#dealing);
    return (this.#dealing ??= call("deal", { ...this.source, holder: tab, known: this.faces.slice(-200).map((face) => face.id) })
      .then((answer) => {
        this.take(answer);
        this.summary = answer.summary;
        this.exhausted = !answer.faces.length && !outbox.waiting.length;
        this.moveTo(this.index);
      })
      .finally(() => {
        this.#dealing = null;
        if (this.again) this.deal();
      }));
  }

  moveTo(index) {
    this.index = Math.min(Math.max(index, 0), this.faces.length);
    for (const face of this.faces.slice(this.index, this.index + AHEAD)) face.loading ??= this.#load(face);
    for (const face of this.faces.slice(0, Math.max(0, this.index - AHEAD)).filter((one) => one.loaded)) {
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
