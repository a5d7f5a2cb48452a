// Everything around the editor's canvas: its buttons, its help, the legend, and the words about the face.

import { COMMANDS, ESCAPE, keyName, SKIP, USE_MINE } from "./commands.js";
import { legend, MARKS } from "./marks.js";
import { element, singleClick } from "./page.js";
import { findingOf, frameOf, originOf, outlookOf, sentence, standsOut, verdictOf } from "./wording.js";

const LABEL_MARKS = ["label", "suspect", "pinned", "hidden", "covered"];
const CONFLICT = "A late edit of this face is in its history. Restore it, or give this label a verdict.";
const LATE = "Your edit is kept in the history, and this is the newer label.";

export class Panel {
  #switches = new Map();
  #failure = "";
  #legendShown = "";

  constructor(editor, $) {
    Object.assign(this, { editor, $ });
    for (const command of COMMANDS) {
      $("keys").append(element("dt", {}, command.keys.map(keyName).join(", ")), element("dd", {}, command.label));
      if (command.place) $(command.place).append(this.#button(command, command.label));
    }
    $("choices").append(this.#button(SKIP, "Leave it and go on"), this.#button(ESCAPE, "Judge it again"));
    $("late-choices").append(this.#button(ESCAPE, "Keep this label"), this.#button(USE_MINE, USE_MINE.label));
    for (const what of ["brightness", "gamma"])
      $(what).oninput = (event) => editor.setLight(what, event.target.valueAsNumber);
  }

  #button(command, label) {
    const run = (event) => this.editor.run(command, event);
    const onclick = command.movesOn ? singleClick(run) : run;
    const button = element("button", { onclick }, label, element("kbd", {}, keyName(command.keys[0])));
    if (command.on) this.#switches.set(command, button);
    return button;
  }

  #text(id, text) {
    this.$(id).textContent = text || "";
  }

  fail(message) {
    this.#failure = `${sentence(message)}.`;
    this.editor.notify(this.#failure);
    this.refresh();
  }

  refresh() {
    const { face, view, tools, outbox, refusal } = this.editor;
    for (const [command, button] of this.#switches)
      button.setAttribute("aria-pressed", Boolean(command.on(this.editor)));
    for (const what of ["brightness", "gamma"]) this.$(what).value = view.light[what];
    this.#text("saved", tools.refitting || face?.busy ? "Editing…" : outbox.status);
    this.#text("progress", this.#progress());
    this.#text("chosen", face?.points && this.#chosen());
    this.$("convert").hidden = !this.editor.convertsTo;
    this.#describe(face);
    this.#showLegend();
    this.$("refusal").hidden = !refusal;
    this.$("choices").hidden = Boolean(refusal?.lateLabel);
    this.$("late-choices").hidden = !refusal?.lateLabel;
    this.#text("refused", refusal && `${refusal.lateLabel ? LATE : "Not saved."} ${refusal.message}.`);
    this.$("end").hidden = Boolean(face);
    this.#text("end", this.#failure || this.#closing());
  }

  #chosen() {
    const [first, ...others] = this.editor.tools.selection;
    if (first === undefined) return "";
    return others.length ? `${others.length + 1} points` : `${first}: ${this.editor.scheme.names[first]}`;
  }

  #describe(face) {
    const isFace = Boolean(face?.id);
    const angles = Object.entries(face?.pose ?? {}).map(([name, angle]) => `${name} ${Math.round(angle)}°`);
    this.#text("name", face?.name);
    this.#text("frame", face && frameOf(face));
    this.#text("verdict", isFace && verdictOf(face));
    this.#text("about", isFace && `${originOf(face)} · ${face.split} · ${face.domain} · ${face.scheme} points`);
    this.#text("pose", angles.join(", "));
    this.#text("why", face && (face.trouble || this.#advice(face)));
    this.$("why").className = isFace && (face.trouble || face.conflict || standsOut(face)) ? "notice" : "";
  }

  #advice(face) {
    if (!face.id || this.editor.drawingBox) return "Drag a box around a face, and the teacher will label it.";
    if (!face.source) return "Drag each ring onto its point, or have the teacher label this face on the Label page.";
    return face.conflict ? CONFLICT : findingOf(face);
  }

  #showLegend() {
    const kinds = [...LABEL_MARKS, ...this.editor.overlays].filter((kind) => kind in MARKS);
    if (kinds.join() !== this.#legendShown) this.$("legend").replaceChildren(...legend(kinds));
    this.#legendShown = kinds.join();
  }

  #progress() {
    const { summary, index, faces } = this.editor.lineup;
    if (!summary) return faces.length > 1 && `Face ${Math.min(index + 1, faces.length)} of ${faces.length}`;
    const pace = summary.faces_a_minute ? ` · ${summary.faces_a_minute.toFixed(0)} a minute` : "";
    return `${summary.faces - summary.open} of ${summary.faces} done${pace} · ${outlookOf(summary)}`;
  }

  #closing() {
    const { current, exhausted, summary, faces } = this.editor.lineup;
    if (current || !exhausted) return "Loading…";
    if (!summary) return faces.length ? "That was the last face. B goes back." : "There is no face with that number.";
    const counts = ["accepted", "corrected", "rejected", "skipped"]
      .map((what) => `${summary[what]} ${what}`)
      .join(", ");
    return `${summary.ended ? "The session has ended" : "Other reviewers hold the faces that are left"}: ${counts}.`;
  }

  showHistory(events, currentLabel) {
    const rows = events.toReversed().map((event) => {
      const isEarlier = event.label && event.label !== currentLabel;
      const show = element("button", { onclick: () => this.editor.showEarlier(event) }, "Show");
      const restore = element("button", { onclick: () => this.editor.restore(event.label) }, "Restore");
      const words = element("span", {}, event.story, element("small", { className: "quiet" }, event.when));
      return element("li", {}, words, isEarlier && show, isEarlier && restore);
    });
    this.$("history").replaceChildren(...rows);
  }
}
