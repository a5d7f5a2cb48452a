// What the gallery and the editor share on the page.

// From Okabe and Ito's palette, which colour-blind people can tell apart.
export const COLOURS = { label: "#56b4e9", suspect: "#e69f00", chosen: "#ffffff", pinned: "#f0e442", teacher: "#009e73", student: "#cc79a7", earlier: "#d55e00", cube: "#f0e442" };

// Text only ever goes in as text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

// Streamlit runs a component's script again on every change of its data, and cleans up only when it is removed.
export function mounting(Widget) {
  const widgets = new WeakMap();
  return (component) => {
    const root = component.parentElement;
    if (!widgets.has(root)) {
      const life = new AbortController();
      widgets.set(root, { life, widget: new Widget(root, life.signal) });
    }
    const { life, widget } = widgets.get(root);
    widget.update(component);
    return () => {
      life.abort();
      widgets.delete(root);
    };
  };
}

// Keys reach us before Streamlit's own shortcuts, unless the person is typing or a dialog is open.
export function onKeys(handlerOf, signal) {
  const listen = (event) => {
    const typing = event.composedPath()[0].matches?.("textarea, select, input:not([type=range], [type=checkbox])");
    if (typing || event.altKey || document.querySelector("[role=dialog]")) return;
    const name = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const handler = handlerOf((event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey ? "Shift+" : ""}` : "") + name);
    if (!handler) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    handler(event);
  };
  window.addEventListener("keydown", listen, { capture: true, signal });
}

export function describe(face) {
  const trust = face.source === "teacher" ? ` ${Math.floor(100 * face.confidence)}%` : "";
  return `${face.source ?? "no label"}${trust} · ${face.split}`;
}
