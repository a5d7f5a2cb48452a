// Everything that the editor does on a key. The buttons and the help are made from this one table.
//
// `place` names where a command's button goes. `always` commands work with no face on screen, and `afterRefusal` ones
// while a refusal is shown. `repeats` ones go on while their key is held. `on` says whether a switch is on.
// `movesOn` ones bring up another face, so their buttons ignore a double click's second half.

const SHIFT_STEPS = 5;
const LIGHT_STEP = 0.25;

const nudge = (key, label, steps) => ({
  keys: [key],
  label,
  repeats: true,
  run: (editor, event) => editor.tools.nudge(steps.map((step) => step * (event.shiftKey ? SHIFT_STEPS : 1))),
});

const overlay = (kind, key, label) => ({
  keys: [key],
  label,
  place: "overlays",
  run: (editor) => editor.toggleOverlay(kind),
  on: (editor) => editor.overlays.has(kind),
});

const light = (key, label, what, step) => ({
  keys: [key],
  label,
  repeats: true,
  run: (editor) => editor.setLight(what, editor.view.light[what] + step),
});

const step = (key, label, next) => ({
  keys: [key],
  label,
  repeats: true,
  run: (editor) => editor.dragging || next(editor.tools),
});

export const REJECT = {
  keys: ["r"],
  label: "Reject",
  place: "verdicts",
  movesOn: true,
  run: (editor) => editor.judge("rejected", editor.takeReason()),
};
export const SKIP = {
  keys: ["s"],
  label: "Skip",
  place: "verdicts",
  movesOn: true,
  afterRefusal: true,
  run: (editor) => editor.skip(),
};
export const ESCAPE = {
  keys: ["Escape"],
  label: "Select nothing",
  always: true,
  afterRefusal: true,
  run: (editor) => editor.escape(),
};
export const USE_MINE = {
  keys: ["x"],
  label: "Use my edit instead",
  afterRefusal: true,
  run: (editor) => editor.useLateEdit(),
};

export const COMMANDS = [
  {
    keys: ["a", "Enter"],
    label: "Accept",
    place: "verdicts",
    movesOn: true,
    run: (editor) => editor.judge("accepted"),
  },
  REJECT,
  SKIP,
  { keys: ["b"], label: "Back", place: "moves", always: true, run: ({ lineup }) => lineup.moveTo(lineup.index - 1) },
  {
    keys: ["z", "Ctrl+z"],
    label: "Undo",
    place: "moves",
    always: true,
    run: (editor) => editor.send({ type: "undo" }),
  },
  { keys: ["?"], label: "Keys", place: "moves", always: true, run: (editor) => editor.toggleHelp() },

  {
    keys: ["f"],
    label: "Assisted fit",
    place: "assist",
    run: ({ tools }) => tools.toggleAssist(),
    on: ({ tools }) => tools.assisted,
  },
  { keys: ["o"], label: "Give it the working scheme's points", place: "convert", run: (editor) => editor.convert() },
  { keys: ["g"], label: "Select the whole feature", place: "edits", run: ({ tools }) => tools.selectFeature() },
  { keys: ["h"], label: "Out of sight, or in sight", place: "edits", run: ({ tools }) => tools.toggleHidden() },
  { keys: ["c"], label: "Covered, or not", place: "edits", run: ({ tools }) => tools.toggleCovered() },
  { keys: ["m"], label: "Swap left and right", place: "edits", run: ({ tools }) => tools.mirror() },
  {
    keys: ["n"],
    label: "Add a face",
    place: "edits",
    run: (editor) => editor.toggleBoxDrawing(),
    on: (editor) => editor.drawingBox,
  },
  {
    keys: ["Delete", "Backspace"],
    label: "Not a face",
    movesOn: true,
    place: "edits",
    run: (editor) => editor.judge("rejected", "not a face"),
  },
  {
    keys: ["y", "Ctrl+y", "Ctrl+Shift+z"],
    label: "Redo",
    place: "edits",
    always: true,
    run: (editor) => editor.send({ type: "redo" }),
  },
  step("e", "Select the next point (at first, the most doubtful)", (tools) => tools.selectNextPoint(1)),
  step("q", "Select the previous point", (tools) => tools.selectNextPoint(-1)),
  step("w", "Select the next feature's first point", (tools) => tools.selectNextFeature()),
  { keys: ["Ctrl+a"], label: "Select all points", run: ({ tools }) => tools.selectAll() },
  ESCAPE,
  USE_MINE,
  nudge("ArrowLeft", "Nudge left (five times as far with Shift)", [-1, 0]),
  nudge("ArrowRight", "Nudge right", [1, 0]),
  nudge("ArrowUp", "Nudge up", [0, -1]),
  nudge("ArrowDown", "Nudge down", [0, 1]),

  overlay("teacher", "t", "The teacher's points"),
  overlay("student", "u", "The student's points"),
  overlay("earlier", "v", "The label before this one"),
  overlay("cube", "p", "The head's pose"),
  overlay("scores", "k", "Where pose3d sees points"),
  {
    keys: ["l"],
    label: "Local contrast",
    place: "overlays",
    run: (editor) => editor.setLight("contrast", !editor.view.light.contrast),
    on: (editor) => editor.view.light.contrast,
  },
  light("]", "Brighter", "brightness", LIGHT_STEP),
  light("[", "Darker", "brightness", -LIGHT_STEP),
  light(".", "More gamma", "gamma", LIGHT_STEP),
  light(",", "Less gamma", "gamma", -LIGHT_STEP),
  { keys: ["+", "="], label: "Zoom in (or the wheel)", repeats: true, run: (editor) => editor.view.zoom(1.25) },
  { keys: ["-"], label: "Zoom out", repeats: true, run: (editor) => editor.view.zoom(0.8) },
  { keys: ["0"], label: "Fit the face", run: (editor) => editor.view.show(editor.face) },
  {
    keys: [" "],
    label: "Hold and drag to pan (or the right button)",
    repeats: true,
    run: (editor) => editor.holdSpace(true),
  },
];

export const keyName = (key) =>
  ({ " ": "Space", Delete: "Del", Escape: "Esc" })[key] ??
  key.replace("Arrow", "").replace(/\b\w$/, (letter) => letter.toUpperCase());
