// Everything that the editor does on a key. The buttons and the help are made from this one table.

const nudge = (dx, dy) => (editor, event) => editor.nudge([dx, dy].map((step) => step * (event.shiftKey ? 5 : 1)));
const overlay = (kind, key, label) => ({ keys: [key], label, group: "overlays", run: (editor) => editor.toggleOverlay(kind), on: (editor) => editor.overlays.has(kind) });
const light = (what, step) => (editor) => editor.setLight(what, editor.view.light[what] + step);

// `always` commands work with no face on screen; `repeats` ones go on while their key is held.
export const COMMANDS = [
  { keys: ["a", "Enter"], label: "Accept", group: "verdicts", run: (editor) => editor.judge("accepted") },
  { keys: ["r"], label: "Reject", group: "verdicts", run: (editor) => editor.judge("rejected") },
  { keys: ["s"], label: "Skip", group: "verdicts", run: (editor) => editor.skip() },
  { keys: ["b"], label: "Back", group: "verdicts", always: true, run: (editor) => editor.deck.moveTo(editor.deck.index - 1) },
  { keys: ["z", "Ctrl+z"], label: "Undo", group: "verdicts", always: true, run: (editor) => editor.history.undo() },
  { keys: ["y", "Ctrl+y", "Ctrl+Shift+z"], label: "Redo", group: "verdicts", always: true, run: (editor) => editor.history.redo() },
  { keys: ["?"], label: "Help", group: "verdicts", always: true, run: (editor) => editor.toggleHelp() },

  { keys: ["f"], label: "Assisted fit", group: "edits", run: (editor) => editor.toggleAssist(), on: (editor) => editor.assisted },
  { keys: ["g"], label: "Whole feature", group: "edits", run: (editor) => editor.selectFeature() },
  { keys: ["h"], label: "Hide or show", group: "edits", run: (editor) => editor.toggleHidden() },
  { keys: ["m"], label: "Swap left and right", group: "edits", run: (editor) => editor.mirror() },
  { keys: ["n"], label: "New face", group: "edits", run: (editor) => (editor.drawingBox = !editor.drawingBox), on: (editor) => editor.drawingBox },
  { keys: ["Delete", "Backspace"], label: "Not a face", group: "edits", run: (editor) => editor.judge("rejected", "not a face") },
  { keys: ["Ctrl+a"], label: "Select all points", run: (editor) => (editor.selection = new Set(editor.face.points?.keys())) },
  { keys: ["Escape"], label: "Select nothing", always: true, run: (editor) => editor.escape() },
  { keys: ["ArrowLeft"], label: "Nudge left (five times as far with Shift)", repeats: true, run: nudge(-1, 0) },
  { keys: ["ArrowRight"], label: "Nudge right", repeats: true, run: nudge(1, 0) },
  { keys: ["ArrowUp"], label: "Nudge up", repeats: true, run: nudge(0, -1) },
  { keys: ["ArrowDown"], label: "Nudge down", repeats: true, run: nudge(0, 1) },

  overlay("teacher", "t", "Teacher"),
  overlay("student", "u", "Student"),
  overlay("earlier", "v", "Earlier"),
  overlay("cube", "p", "Pose"),
  overlay("scores", "k", "Scores"),
  { keys: ["l"], label: "Local contrast", group: "overlays", run: (editor) => editor.setLight("contrast", !editor.view.light.contrast), on: (editor) => editor.view.light.contrast },
  { keys: ["]"], label: "Brighter", repeats: true, run: light("brightness", 0.25) },
  { keys: ["["], label: "Darker", repeats: true, run: light("brightness", -0.25) },
  { keys: ["."], label: "More gamma", repeats: true, run: light("gamma", 0.25) },
  { keys: [","], label: "Less gamma", repeats: true, run: light("gamma", -0.25) },
  { keys: ["+", "="], label: "Zoom in (or the wheel)", repeats: true, run: (editor) => editor.view.zoom(1.25) },
  { keys: ["-"], label: "Zoom out", repeats: true, run: (editor) => editor.view.zoom(0.8) },
  { keys: ["0"], label: "Fit the face", run: (editor) => editor.view.show(editor.face) },
  { keys: [" "], label: "Hold and drag to pan (or the right button)", repeats: true, run: (editor) => (editor.spaceHeld = true) },
];

export const keyName = (key) => ({ " ": "Space", Delete: "Del" })[key] ?? key.replace("Arrow", "").replace(/\b\w$/, (letter) => letter.toUpperCase());
