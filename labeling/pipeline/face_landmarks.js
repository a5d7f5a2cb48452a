// Faces from photos and videos. It needs onnxruntime-web, and the files that were exported beside it.
//
//   const landmarks = await FaceLandmarks.load(ort);
//   for (const face of await landmarks.detect(photo)) console.log(face.points, face.pose, face.eyeOpenness);
//
// A picture is an ImageData, or any { data, width, height } with 1, 3 or 4 bytes a pixel. Pixel centres lie at
// integers. This is face_landmarks.py step for step, which gives the reason for each constant.

const PHOTO_MIN_FACE = 1 / 58;
const VIDEO_MIN_FACE = 1 / 10;
const LEAST_MIN_FACE = 1 / 200;
const DETECTOR_MIN_FACE = 24;
const SMALLEST_FACE = 12;
const SAME_FACE_IOS = 0.6;
const HELD = 0.5;
const MODEL_WEIGHT = 0.3;
const MIN_EVIDENCE = 1;
const SURE_LOG_ODDS = 4;
const PART_REACH = 1.1;
const PART_SIZE = 0.75;
const SURE_EVIDENCE = 2.5;
const HOPELESS_EVIDENCE = -0.5;
const FITS = 3;
const ODDS_MARGIN = 0.02;
const UPRIGHT_WITHIN = 8;
const LOST = 0.2;
const SEARCH_EVERY = 90;
const SEARCH_LOST_EVERY = 3;
const SEARCH_ROTATED_EVERY = 15;
const MEMORY = 150;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const wrapped = (degrees) => degrees - 360 * Math.round(degrees / 360);
const logOdds = (chance) => Math.log((chance + 1e-6) / (1 - chance + 1e-6));
const pairs = (flat) => Array.from({ length: flat.length / 2 }, (_, at) => flat.slice(2 * at, 2 * at + 2));
const sizeOf = ({ box }) => Math.sqrt((box[2] - box[0]) * (box[3] - box[1]));

function checked({ data, width, height }) {
  const channels = data?.length / (width * height);
  if (data?.BYTES_PER_ELEMENT !== 1 || ![1, 3, 4].includes(channels)) {
    throw new TypeError("a picture is an ImageData, or { data, width, height } with 1, 3 or 4 bytes a pixel");
  }
  return { data: new Uint8Array(data.buffer, data.byteOffset, data.length), width, height, channels };
}

/** Counter-clockwise, by 90 degrees. */
function rotated({ data, width, height, channels }) {
  const moved = new Uint8Array(data.length);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const to = (width - 1 - (pixel % width)) * height + Math.floor(pixel / width);
    for (let at = 0; at < channels; at++) moved[to * channels + at] = data[pixel * channels + at];
  }
  return { data: moved, width: height, height: width, channels };
}

function isAmong({ box }, faces) {
  return faces.some((face) => {
    const [across, down] = [0, 1].map((axis) =>
      Math.max(0, Math.min(box[axis + 2], face.box[axis + 2]) - Math.max(box[axis], face.box[axis])),
    );
    return across * down > SAME_FACE_IOS * Math.min(sizeOf({ box }), sizeOf(face)) ** 2;
  });
}

function isInView(face, { width, height }) {
  const [x, y] = [0, 1].map((axis) => (face.box[axis] + face.box[axis + 2]) / 2);
  return x >= 0 && x < width && y >= 0 && y < height && sizeOf(face) >= SMALLEST_FACE;
}

/** Whether a detection has the size and the place of that face's ear, neck or hair. */
function mayBePart(detection, face) {
  const [x0, y0, x1, y1] = detection.box.map((side, at) => side - face.box[at]);
  return sizeOf(detection) < PART_SIZE * sizeOf(face) && Math.hypot(x0 + x1, y0 + y1) / 2 < PART_REACH * sizeOf(face);
}

/** The faces among the fits: one for each face, the largest and surest first. */
function verified(fits) {
  const sure = fits.filter(({ odds, face }) => odds > SURE_LOG_ODDS && sizeOf(face) >= SMALLEST_FACE);
  const likely = fits.filter(
    ({ evidence, detection }) => evidence > MIN_EVIDENCE && !sure.some(({ face }) => mayBePart(detection, face)),
  );
  const kept = [];
  for (const fit of [...sure, ...likely].sort((a, b) => b.evidence - a.evidence)) {
    if (!kept.some(({ face }) => isAmong(fit.face, [face]))) kept.push(fit);
  }
  const weight = ({ face, odds }) => sizeOf(face) / (1 + Math.exp(-odds));
  return kept.sort((a, b) => weight(b) - weight(a)).map(({ face }) => face);
}

/** Wait for each call to end before the next: a runtime's session takes one picture at a time. */
export class FaceLandmarks {
  /**
   * `ort` is onnxruntime-web's module. `folder` is the URL of the models' folder, `minFace` the smallest face to look
   * for in pixels, `smoothing` 0 for none, and `focal` the camera's focal length in pixels.
   */
  static async load(ort, { folder = new URL(".", import.meta.url), minFace = null, smoothing = 1, focal = null } = {}) {
    const url = (name) => `${String(folder).replace(/\/$/, "")}/${name}`;
    const graphs = {};
    for (const name of ["detector", "student", "smoother", "signals"]) {
      graphs[name] = await ort.InferenceSession.create(url(`${name}.onnx`));
    }
    const layout = await (await fetch(url("points.json"))).json();
    return new FaceLandmarks({ ort, graphs, layout, minFace, smoothing, focal });
  }

  constructor(parts) {
    Object.assign(this, parts);
    this.lines = this.layout.lines; // the runs of points to join in a drawing
    this.reset();
  }

  /** Forget the faces followed so far, before another video. */
  reset() {
    this.video = { held: [], lost: [], frame: -1, lastId: 0, began: 0 };
  }

  /**
   * The faces in a photo, the largest and surest first. Each has points ([[x, y], ...]), box, roll and confidence, and
   * the signals pose ([yaw, pitch, roll]), position, eyeOpenness ([left, right]), mouthOpenness and hidden, or null.
   */
  async detect(picture) {
    const image = checked(picture);
    const faces = [];
    for (const face of await this.#search(image, PHOTO_MIN_FACE, [], true)) {
      faces.push(await this.#withSignals(image, face));
    }
    return faces;
  }

  /** The faces in a video's next frame, each with an `id` and the frame's `time` in seconds. */
  async track(picture, time = null) {
    const image = checked(picture);
    const { video } = this;
    video.frame += 1;
    if (video.frame === 0) video.began = performance.now();
    const followed = video.held.splice(0);
    for (const track of followed) ((await this.#follow(video, track, image)) ? video.held : video.lost).push(track);
    video.lost = video.lost.filter((track) => video.frame - track.seen <= MEMORY);
    const isMissing = video.lost.slice(-1).some((track) => (video.frame - track.seen - 1) % SEARCH_LOST_EVERY === 0);
    if (!video.held.length || isMissing || video.frame % SEARCH_EVERY === 0) {
      const onItsSides = !video.held.length && (followed.length > 0 || video.frame % SEARCH_ROTATED_EVERY === 0);
      const known = video.held.map((track) => track.face);
      for (const face of await this.#search(image, VIDEO_MIN_FACE, known, onItsSides)) {
        const state = new Float32Array(this.graphs.smoother.inputMetadata.at(-1).shape[0]);
        video.held.push({ id: this.#idFor(video, face), state });
        await this.#update(video, video.held.at(-1), image, face);
      }
    }
    const seconds = time ?? (performance.now() - video.began) / 1000;
    return video.held.map(({ face, id }) => ({ ...structuredClone(face), id, time: seconds }));
  }

  /** A graph's outputs as flat arrays. Inputs that are no tensors yet are lists of numbers. */
  async #run(name, inputs) {
    const feeds = {};
    for (const [key, value] of Object.entries(inputs)) {
      feeds[key] = value instanceof this.ort.Tensor ? value : new this.ort.Tensor("float32", value);
    }
    const outputs = Object.entries(await this.graphs[name].run(feeds));
    return Object.fromEntries(outputs.map(([key, tensor]) => [key, Array.from(tensor.data)]));
  }

  #pixels({ data, width, height, channels }) {
    return new this.ort.Tensor("uint8", data, [height, width, channels]);
  }

  #points({ points }) {
    return new this.ort.Tensor("float32", points.flat(), [points.length, 2]);
  }

  async #fit(image, { box, roll }) {
    const start = { box, roll: [Math.abs(roll) > UPRIGHT_WITHIN ? roll : 0] };
    const found = await this.#run("student", { image: this.#pixels(image), ...start });
    const { points, next_box, next_roll, confidence, hidden } = found;
    return { points: pairs(points), box: next_box, roll: next_roll[0], confidence: confidence[0], hidden };
  }

  async #smoothed(image, face, track) {
    const measured = { points: this.#points(face), box: face.box, roll: [face.roll] };
    const inputs = { image: this.#pixels(image), ...measured, strength: [this.smoothing], state: track.state };
    const { steady_points, steady_box, steady_roll, next_state } = await this.#run("smoother", inputs);
    track.state = next_state;
    return { ...face, points: pairs(steady_points), box: steady_box, roll: steady_roll[0] };
  }

  async #withSignals({ width, height }, face) {
    const told = await this.#run("signals", {
      points: this.#points(face),
      camera: [this.focal ?? Math.max(width, height), (width - 1) / 2, (height - 1) / 2],
      hidden_by_model: new this.ort.Tensor("bool", Uint8Array.from(face.hidden)),
    });
    const known = (values) => (values.length ? values : null);
    return {
      ...face,
      hidden: known(told.hidden.map(Boolean)),
      pose: known(told.pose),
      position: known(told.position),
      eyeOpenness: known(told.eye_openness),
      mouthOpenness: told.mouth_openness[0] ?? null,
    };
  }

  async #update(video, track, image, face) {
    const steady = this.smoothing ? await this.#smoothed(image, face, track) : face;
    Object.assign(track, { measured: face, face: await this.#withSignals(image, steady), seen: video.frame });
  }

  async #follow(video, track, image) {
    if (!isInView(track.measured, image)) return false;
    let face = await this.#fit(image, track.measured);
    if (face.confidence < HELD && isInView(face, image)) face = await this.#fit(image, face);
    const others = video.held.map((other) => other.face);
    if (face.confidence < LOST || isAmong(face, others)) return false;
    await this.#update(video, track, image, face);
    return true;
  }

  #idFor(video, face) {
    const distances = video.lost.map(
      (track) => mean(track.face.box.map((side, at) => Math.abs(side - face.box[at]))) / sizeOf(face),
    );
    const nearest = Math.min(...distances);
    if (nearest < 1 || distances.length === 1) return video.lost.splice(distances.indexOf(nearest), 1)[0].id;
    return ++video.lastId;
  }

  async #search(image, usualMinFace, known, onItsSides) {
    const side = Math.max(image.width, image.height);
    const minFace = Math.max(this.minFace || Math.max(DETECTOR_MIN_FACE, usualMinFace * side), LEAST_MIN_FACE * side);
    const fits = [];
    for (const quarters of onItsSides ? [0, 1, 3, 2] : [0]) {
      const sure = [];
      for (const detection of await this.#detections(image, minFace, quarters)) {
        if (isAmong(detection, [...known, ...sure]) || !isInView(detection, image)) continue;
        const fit = await this.#settled(image, detection);
        if (fit.evidence > SURE_EVIDENCE) sure.push(fit.face);
        if (fit.evidence > SURE_EVIDENCE || !quarters) fits.push(fit);
      }
      if (sure.some((face) => Math.abs(wrapped(face.roll + 90 * quarters)) < 45)) break; // this way is up
    }
    return verified(fits).filter((face) => !isAmong(face, known));
  }

  async #detections(image, minFace, quarters) {
    let view = image;
    for (let quarter = 0; quarter < quarters; quarter++) view = rotated(view);
    const { boxes, rolls, scores } = await this.#run("detector", { image: this.#pixels(view), min_face: [minFace] });
    return scores.map((score, at) => {
      let box = boxes.slice(4 * at, 4 * at + 4);
      for (let quarter = 0; quarter < quarters; quarter++) {
        const height = quarter % 2 ? view.width : view.height;
        box = [height - 1 - box[3], box[0], height - 1 - box[1], box[2]];
      }
      return { box, roll: wrapped(rolls[at] - 90 * quarters), score };
    });
  }

  async #settled(image, detection) {
    const faces = [];
    let odds;
    let evidence;
    do {
      faces.push(await this.#fit(image, faces.at(-1) ?? detection));
      odds = mean(faces.map((face) => logOdds(face.confidence)));
      evidence = logOdds(detection.score) + MODEL_WEIGHT * odds;
    } while (faces.length < FITS && isInView(faces.at(-1), image) && evidence > HOPELESS_EVIDENCE);
    const weights = faces.map((face) => (face.confidence + 1e-6) / (1 + ODDS_MARGIN - face.confidence));
    const points = faces[0].points.map((point, at) =>
      point.map((_, axis) => sum(faces.map((face, k) => weights[k] * face.points[at][axis])) / sum(weights)),
    );
    const best = faces.reduce((one, other) => (other.confidence > one.confidence ? other : one));
    return { detection, face: { ...best, points }, odds, evidence };
  }
}
