// Runs an exported folder on the test server's frames, and posts the faces back. It needs no browser driver.
const query = new URLSearchParams(location.search);

async function frames() {
  const { width, height, count } = JSON.parse(query.get("frames"));
  const bytes = new Uint8Array(await (await fetch("frames.rgb")).arrayBuffer());
  const size = bytes.length / count;
  return Array.from({ length: count }, (_, at) => ({
    data: bytes.subarray(at * size, (at + 1) * size),
    width,
    height,
  }));
}

async function byModule(folder) {
  const ort = await import(`./node_modules/onnxruntime-web/dist/${query.get("runtime")}`);
  const { FaceLandmarks } = await import(`./${folder}/face_landmarks.js`);
  const landmarks = await FaceLandmarks.load(ort);
  const found = [];
  for (const call of ["detect", "track"]) {
    for (const frame of await frames()) found.push(...(await landmarks[call](frame)));
  }
  return found;
}

/** The exported page itself, given a photo. Returns the faces, and the rows of its table. */
async function byPage(folder) {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: `${folder}/` }));
  await new Promise((loaded) => frame.addEventListener("load", loaded));
  const element = (id) => frame.contentDocument.getElementById(id);
  while (element("controls").disabled) {
    if (element("status").textContent.startsWith("Could not")) throw new Error(element("status").textContent);
    await new Promise((wake) => setTimeout(wake, 50));
  }
  const chosen = new DataTransfer();
  chosen.items.add(new File([await (await fetch("photo.png")).blob()], "photo.png", { type: "image/png" }));
  element("file").files = chosen.files;
  const shown = new Promise((seen) => element("view").addEventListener("faces", seen));
  element("file").dispatchEvent(new Event("change"));
  const { faces } = (await shown).detail;
  return { faces, rows: Array.from(element("faces").rows, (row) => Array.from(row.cells, (cell) => cell.textContent)) };
}

const answers = {};
try {
  for (const folder of query.getAll("folder"))
    answers[folder] = await (query.has("runtime") ? byModule : byPage)(folder);
} catch (error) {
  answers.error = String(error);
}
await fetch("answers", { method: "POST", body: JSON.stringify(answers) });
