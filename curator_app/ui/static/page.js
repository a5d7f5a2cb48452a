// What the gallery and the editor share on the page.

const TEXT_FIELDS = "textarea, select, input:not([type=range], [type=checkbox])";
const PRESSABLE = "button, a, summary, input[type=checkbox]";

// Text only ever goes in as text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Streamlit runs a component's script again on every change of its data, and cleans up only when it is removed.
export function mounting(Widget) {
  const widgets = new WeakMap();
  return (component) => {
    const root = component.parentElement;
    if (!widgets.has(root)) {
      const life = new AbortController();
      widgets.set(root, { life, widget: new Widget(root, life.signal, component.data) });
    }
    const { life, widget } = widgets.get(root);
    widget.update?.(component);
    return () => {
      life.abort();
      widgets.delete(root);
    };
  };
}

// For a button whose first click moves on, so that a double click's second would fall on something else.
export const singleClick = (handler) => (event) => event.detail > 1 || handler(event);

export function every(milliseconds, work, signal) {
  const timer = setInterval(work, milliseconds);
  signal.addEventListener("abort", () => clearInterval(timer));
}

// Keys reach us before Streamlit's own shortcuts, unless they are meant for a field, a focused button or a dialog.
export function onKeys(root, handlerOf, signal) {
  const listen = (event) => {
    const [target] = event.composedPath();
    const pressesTarget = ["Enter", " "].includes(event.key) && target.matches?.(PRESSABLE);
    if (pressesTarget || target.matches?.(TEXT_FIELDS) || event.altKey) return;
    if (document.querySelector("[role=dialog]")) return;
    const name = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const held = event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey ? "Shift+" : ""}` : "";
    const handler = handlerOf(held + name);
    if (!handler) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    handler(event);
  };
  window.addEventListener("keydown", listen, { capture: true, signal });
  // A clicked button does not keep the focus, or the next Enter would press it again.
  root.addEventListener("click", (event) => event.detail && event.target.closest(PRESSABLE)?.blur(), { signal });
}

// The field for a rejection's reason. Enter rejects, and Escape leaves it. Returns what takes its text, once.
export function reasonField(input, reject) {
  input.onkeydown = (event) => {
    event.stopPropagation();
    if (event.key === "Enter" && !event.isComposing) reject(event);
    if (event.key === "Escape") input.blur();
  };
  return () => {
    const reason = input.value;
    input.value = "";
    input.blur();
    return reason;
  };
}
