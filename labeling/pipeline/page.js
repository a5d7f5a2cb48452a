// Runs face_landmarks.js on a webcam or a chosen file. The canvas sends a "faces" event for each picture.
import { FaceLandmarks } from "./face_landmarks.js";

const RUNTIME = "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
const LONGEST_SIDE = 1920; // a larger photo is shrunk to this
const COLOUR = "#56b4e9";

const element = (id) => document.getElementById(id);
const canvas = element("view");
const context = canvas.getContext("2d", { willReadFrequently: true });
let landmarks;
let playing = null; // the <video> that is being followed
let work = Promise.resolve(); // the models take one picture at a time

function say(text) {
  element("status").textContent = text;
}

function draw(face) {
  const width = Math.max(1, canvas.width / 500);
  Object.assign(context, { strokeStyle: COLOUR, fillStyle: COLOUR, lineWidth: width });
  context.beginPath();
  const inSight = (index) => !face.hidden?.[index];
  const place = (index) => face.points[index].map((value) => value + 0.5);
  for (const line of landmarks.lines) {
    line.forEach((index, at) => {
      if (at && inSight(index) && inSight(line[at - 1])) context.lineTo(...place(index));
      else context.moveTo(...place(index));
    });
  }
  context.stroke();
  for (const [x, y] of [...face.points.keys()].filter(inSight).map(place)) {
    context.fillRect(x - width, y - width, 2 * width, 2 * width);
  }
}

function signalsRow(face, at) {
  const angles = face.pose?.map((angle) => `${Math.round(angle)}°`) ?? ["–", "–", "–"];
  const openness = [...(face.eyeOpenness ?? [null, null]), face.mouthOpenness].map((value) => {
    if (value === null) return "–";
    return Number.isNaN(value) ? "hidden" : value.toFixed(2);
  });
  const row = document.createElement("tr");
  for (const text of [face.id ?? at + 1, ...angles, ...openness]) row.insertCell().textContent = text;
  return row;
}

async function show(source, width, height, find) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  const unseen = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  const reader = unseen.getContext("2d", { willReadFrequently: true });
  reader.drawImage(source, 0, 0, unseen.width, unseen.height);
  const picture = reader.getImageData(0, 0, unseen.width, unseen.height);
  const began = performance.now();
  const faces = await find(picture);
  const milliseconds = performance.now() - began;
  Object.assign(canvas, { width: picture.width, height: picture.height, hidden: false });
  context.putImageData(picture, 0, 0);
  faces.forEach(draw);
  element("signals").hidden = false;
  element("faces").replaceChildren(...faces.map(signalsRow));
  say(`${faces.length} ${faces.length === 1 ? "face" : "faces"} in ${milliseconds.toFixed(0)} ms`);
  canvas.dispatchEvent(new CustomEvent("faces", { detail: { faces, picture } }));
}

function stop() {
  for (const track of playing?.srcObject?.getTracks() ?? []) track.stop();
  if (playing?.src) URL.revokeObjectURL(playing.src);
  playing?.pause();
  playing = null;
  element("stop").hidden = true;
}

async function follow(source) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true }, source);
  stop();
  playing = video;
  await video.play();
  element("stop").hidden = false;
  landmarks.reset();
  let shown = -1;
  while (playing === video && !video.ended) {
    if (video.currentTime !== shown) {
      shown = video.currentTime;
      await show(video, video.videoWidth, video.videoHeight, (frame) => landmarks.track(frame, shown));
    }
    await new Promise(requestAnimationFrame);
  }
}

async function openFile(file) {
  if (!file.type.startsWith("image/")) return follow({ src: URL.createObjectURL(file) });
  const photo = await createImageBitmap(file);
  return show(photo, photo.width, photo.height, (picture) => landmarks.detect(picture));
}

async function openCamera() {
  return follow({ srcObject: await navigator.mediaDevices.getUserMedia({ video: true }) });
}

function start(name, open) {
  stop();
  work = work
    .then(open)
    .catch((error) => say(`${name} could not be used: ${error.message}`))
    .finally(stop);
}

element("camera").addEventListener("click", () => start("The webcam", openCamera));
element("stop").addEventListener("click", stop);
element("file").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  if (file) start(file.name, () => openFile(file));
  target.value = "";
});
element("smoothing").addEventListener("change", ({ target }) => {
  landmarks.smoothing = target.checked ? 1 : 0;
  landmarks.reset();
});

try {
  const runtime = await import(RUNTIME);
  element("setup").hidden = true;
  say("Loading the models");
  landmarks = await FaceLandmarks.load(runtime);
  element("controls").disabled = false;
  say("Ready");
} catch (error) {
  say(`Could not start: ${error.message}`);
}
