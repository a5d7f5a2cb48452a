// The editor's side panel, its buttons and its help.

import { outbox } from "./api.js";
import { COMMANDS, keyName } from "./commands.js";
import { describe, element } from "./page.js";

export class Panel {
  constructor(editor, $) {
    Object.assign(this, { editor, $, buttons: new Map() });
    for (const command of COMMANDS) {
      $("keys").append(element("dt", {}, command.keys.map(keyName).join(", ")), element("dd", {}, command.label));
      if (!command.group) continue;
      const onclick = (event) => editor.run(command, event);
      this.buttons.set(command, element("button", { onclick }, command.label, element("kbd", {}, keyName(command.keys[0]))));
      $(command.group).append(this.buttons.get(command));
    }
    for (const what of ["brightness", "gamma"]) $(what).oninput = (event) => editor.setLight(what, event.target.valueAsNumber);
  }

  #text(id, text) {
    this.$(id).textContent = text ?? "";
  }

  refresh() {
    const { face, deck, view, refitting } = this.editor;
    for (const [command, button] of this.buttons) if (command.on) button.setAttribute("aria-pressed", Boolean(command.on(this.editor)));
    for (const what of ["brightness", "gamma"]) this.$(what).value = view.light[what];
    this.#text("saved", refitting || face?.held ? "Editing…" : outbox.status);
    this.#text("name", face?.name);
    this.#text("about", face?.id ? `${describe(face)} · ${face.domain} · ${face.verdict}` : face && "Drag a box around a face.");
    this.#text("pose", face?.yaw == null ? "" : ["yaw", "pitch", "roll"].map((angle) => `${angle} ${Math.round(face[angle])}°`).join(", "));
    const conflict = face?.conflict && "Two people edited this face at once. Both versions are in its history: restore one, or accept this one.";
    this.#text("why", face?.trouble || conflict || (face?.score >= 0.1 ? face.reason : ""));
    this.#text("progress", this.#progress(deck));
    this.$("end").hidden = Boolean(face);
    this.#text("end", deck.current || !deck.exhausted ? "Loading…" : this.#closing(deck.summary));
  }

  #progress({ summary, index, faces }) {
    if (!summary) return faces.length ? `${Math.min(index + 1, faces.length)} of ${faces.length}` : "";
    const pace = summary.faces_a_minute ? ` · ${summary.faces_a_minute.toFixed(0)} a minute` : "";
    return `${summary.faces - summary.open} of ${summary.faces}${pace} · about ${Math.round(summary.wrong_left)} wrong labels left`;
  }

  #closing(summary) {
    if (!summary) return "That was the last face. B goes back.";
    const counts = ["accepted", "corrected", "rejected", "skipped"].map((what) => `${summary[what]} ${what}`).join(", ");
    return `${summary.open && !summary.ended ? "Other reviewers hold the faces that are left" : "The session has ended"}: ${counts}.`;
  }

  showHistory(events, current) {
    const rows = events.toReversed().map((event) => {
      const from = event.from ? `, from ${event.from}` : "";
      const text = `${event.what}${event.label ? ` ${event.label}` : ""}${from} · ${event.who} · ${event.when}`;
      const older = event.label && event.label !== current;
      const show = element("button", { onclick: () => this.editor.showEarlier(event) }, "Show");
      const restore = element("button", { onclick: () => this.editor.restore(event.label) }, "Restore");
      return element("li", {}, element("span", {}, text), older ? show : null, older ? restore : null);
    });
    this.$("history").replaceChildren(...rows);
  }
}
