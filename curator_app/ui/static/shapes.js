// Drawing points and lines on a canvas. A hidden point is null.

export function drawRuns(pen, runs, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const run of runs.map((points) => points.filter(Boolean)).filter((points) => points.length)) {
    pen.moveTo(...run[0]);
    for (const point of run) pen.lineTo(...point);
  }
  pen.stroke();
}

export function drawDots(pen, points, colour, radius, hollow = false) {
  pen.beginPath();
  for (const [x, y] of points.filter(Boolean)) {
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  Object.assign(pen, { fillStyle: colour, strokeStyle: hollow ? colour : "#0009", lineWidth: hollow ? 1.5 : 1 });
  if (!hollow) pen.fill();
  pen.stroke();
}

export const cornersOf = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

export const boxOf = ([ax, ay], [bx, by]) => [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];

export const inside = ([x, y], [x0, y0, x1, y1], margin = 0) => x >= x0 - margin && x <= x1 + margin && y >= y0 - margin && y <= y1 + margin;
