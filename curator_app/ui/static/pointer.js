// The mouse in the editor: dragging points and the box, selecting, drawing a new box, zooming and panning.

import { placesOf } from "./marks.js";
import { boxOf, cornersOf, inside } from "./shapes.js";

const REACH = 9; // screen pixels within which something is grabbed

export function attachPointer(editor) {
  const { canvas, view, tools } = editor;
  const spot = (event) => [event.offsetX, event.offsetY];
  const inWindow = (event) => [event.clientX, event.clientY]; // a drag is measured here, where the layout has no say
  const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);
  const nearest = (points, at) => {
    const distances = points.map((point) => distance(view.toScreen(point), at));
    const least = Math.min(...distances);
    return least <= REACH ? distances.indexOf(least) : -1;
  };
  let drag = null;

  const panning = () => ({ move: (step) => view.pan(...step.map((value) => value * view.scale)) });

  const banding = (start, finish) => ({
    move: (_, at) => {
      editor.band = boxOf(start, at);
    },
    end: () => {
      const band = editor.band && boxOf(view.toPicture(editor.band.slice(0, 2)), view.toPicture(editor.band.slice(2)));
      editor.band = null;
      finish(band);
    },
  });

  function grabPoints(index, event) {
    if (event.shiftKey) tools.selection[tools.selection.has(index) ? "delete" : "add"](index);
    else if (!tools.selection.has(index)) tools.selection = new Set([index]);
    return { move: (step) => tools.move(step), end: (moved) => moved && tools.save() };
  }

  function grabBox(face, corner) {
    const opposite = cornersOf(face.box)[(corner + 2) % 4];
    const move = (step, at) => {
      const box =
        corner < 0 ? face.box.map((value, side) => value + step[side % 2]) : boxOf(opposite, view.toPicture(at));
      if (box[2] - box[0] >= 2 && box[3] - box[1] >= 2) face.box = box;
    };
    return { move, end: (moved) => moved && tools.save() };
  }

  function grab(event) {
    const { face } = editor;
    const at = spot(event);
    if (event.button || editor.spaceHeld) return panning();
    if (editor.drawingBox || !face.points) return banding(at, (box) => editor.addFace(box));
    const index = nearest(placesOf(face), at);
    if (index >= 0) return grabPoints(index, event);
    const corner = nearest(cornersOf(face.box), at);
    const point = view.toPicture(at);
    const margin = REACH / 2 / view.scale;
    if (corner >= 0 || (inside(point, face.box, margin) && !inside(point, face.box, -margin)))
      return grabBox(face, corner);
    return banding(at, (band) => {
      const caught = band ? placesOf(face).flatMap((place, own) => (inside(place, band) ? [own] : [])) : [];
      tools.selection = new Set([...(event.shiftKey ? tools.selection : []), ...caught]);
    });
  }

  canvas.onpointerdown = (event) => {
    if (!editor.ready) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { ...grab(event), face: editor.face, last: inWindow(event), moved: false };
    drag.face.busy = true;
    editor.dragging = true;
    editor.draw();
  };
  canvas.onpointermove = (event) => {
    if (!drag || (!drag.moved && distance(inWindow(event), drag.last) < 2)) return;
    drag.move(
      inWindow(event).map((value, axis) => (value - drag.last[axis]) / view.scale),
      spot(event),
    );
    Object.assign(drag, { last: inWindow(event), moved: true });
    editor.draw();
  };
  canvas.onlostpointercapture = () => {
    if (!drag) return;
    drag.face.busy = false;
    editor.dragging = false;
    drag.end?.(drag.moved);
    drag = null;
    editor.draw();
  };
  canvas.ondblclick = () => {
    tools.selectFeature();
    editor.draw();
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    view.zoom(Math.exp(-event.deltaY / 500), spot(event));
    editor.draw();
  };
}
