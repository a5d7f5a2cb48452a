// The editor's window on a picture: zoom, pan, and light that changes only what is shown.

import { element } from "./page.js";
import { inside } from "./shapes.js";

const EDGE = 20; // screen pixels
const READABLE = 150; // the grey level to which a dark face's brighter parts are lifted

export class Viewport {
  scale = 1;
  origin = [0, 0]; // the screen position of the picture's pixel (0, 0)
  light = { brightness: 0, gamma: 0, contrast: false };
  #layer = element("canvas");
  #blurred = element("canvas");
  #painted = "";

  constructor(canvas) {
    this.canvas = canvas;
  }

  toScreen = (point) => point && [this.origin[0] + this.scale * point[0], this.origin[1] + this.scale * point[1]];

  toPicture = ([x, y]) => [(x - this.origin[0]) / this.scale, (y - this.origin[1]) / this.scale];

  show(face) {
    const [x0, y0, x1, y1] = face.box ?? [0, 0, ...face.size];
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.scale = Math.min(width / (x1 - x0), height / (y1 - y0)) / (face.box ? 1.45 : 1.05);
    this.origin = [width / 2 - (this.scale * (x0 + x1)) / 2, height / 2 - (this.scale * (y0 + y1)) / 2];
    if (face.image !== this.face?.image) this.gain = this.#gainFor(face, x0, y0, x1, y1);
    this.face = face;
  }

  #gainFor({ image, size }, x0, y0, x1, y1) {
    if (!image) return 1;
    const pen = element("canvas", { width: 16, height: 16 }).getContext("2d", { willReadFrequently: true });
    const shrink = image.width / size[0];
    const [dx, dy] = [(x1 - x0) / 5, (y1 - y0) / 5];
    pen.drawImage(image, ...[x0 + dx, y0 + dy, 3 * dx, 3 * dy].map((value) => value * shrink), 0, 0, 16, 16);
    const greens = pen
      .getImageData(0, 0, 16, 16)
      .data.filter((_, index) => index % 4 === 1)
      .sort();
    return Math.max(1, READABLE / Math.max(greens[230], 4));
  }

  zoom(factor, [x, y] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    const step = Math.min(Math.max(this.scale * factor, 0.02), 200) / this.scale;
    this.origin = [x + (this.origin[0] - x) * step, y + (this.origin[1] - y) * step];
    this.scale *= step;
  }

  pan(dx, dy) {
    this.origin = [this.origin[0] + dx, this.origin[1] + dy];
  }

  // Brings a point of the picture to the middle, if it is out of view.
  reveal(point) {
    const [x, y] = this.toScreen(point);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!inside([x, y], [0, 0, width, height], -EDGE)) this.pan(width / 2 - x, height / 2 - y);
  }

  // Returns a pen in CSS pixels, with the picture already drawn.
  begin() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const state = JSON.stringify([this.face.picture, this.scale, this.origin, this.light, this.gain, width, height]);
    if (state !== this.#painted) this.#paint(width, height);
    this.#painted = state;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.drawImage(this.#layer, 0, 0);
    return pen;
  }

  #paint(width, height) {
    const pen = Object.assign(this.#layer, { width: width || 1, height: height || 1 }).getContext("2d", {
      willReadFrequently: true,
    });
    const { image, size } = this.face;
    if (!image) return;
    pen.drawImage(image, ...this.toScreen([-0.5, -0.5]), size[0] * this.scale, size[1] * this.scale); // pixel centres are whole numbers
    const gain = this.gain * 2 ** this.light.brightness;
    const power = 2 ** -this.light.gamma;
    if (gain === 1 && power === 1 && !this.light.contrast) return;
    const tones = Uint8ClampedArray.from(
      { length: 256 },
      (_, level) => 255 * Math.min(1, (gain * level) / 255) ** power,
    );
    const pixels = pen.getImageData(0, 0, this.#layer.width, this.#layer.height);
    const levels = pixels.data;
    const around = this.light.contrast && this.#surroundings();
    for (let at = 0; at < levels.length; at += 4) {
      const lift = around ? 128 / (gain * (around[at + 1] + 3)) : 1;
      for (let channel = at; channel < at + 3; channel++)
        levels[channel] = tones[Math.min(255, Math.round(levels[channel] * lift))];
    }
    pen.putImageData(pixels, 0, 0);
  }

  // Each pixel's neighbourhood mean, by shrinking the picture and stretching it again.
  #surroundings() {
    const { width, height } = this.#layer;
    const small = element("canvas", { width: Math.ceil(width / 48), height: Math.ceil(height / 48) });
    Object.assign(small.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(
      this.#layer,
      0,
      0,
      small.width,
      small.height,
    );
    const pen = Object.assign(this.#blurred, { width, height }).getContext("2d", { willReadFrequently: true });
    Object.assign(pen, { imageSmoothingQuality: "high" }).drawImage(small, 0, 0, width, height);
    return pen.getImageData(0, 0, width, height).data;
  }
}
