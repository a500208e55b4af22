// Paints the part of a backfill's grid that is in view. A grid can have millions of cells, too many for elements.

import { GLYPHS, LETTERS } from "../states.js";

export const ROW = 26;
export const HEAD = 32;

/** A pen for the canvas at a size in CSS pixels, and the theme's colours. */
function prepare(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const theme = getComputedStyle(document.body);
  return { pen, colour: (name) => theme.getPropertyValue(`--${name}`) };
}

/** One cell, painted once and then copied. */
function stamp(state, width) {
  const canvas = document.createElement("canvas");
  const { pen, colour } = prepare(canvas, width, ROW);
  const loud = ["failed", "running"].includes(state);
  pen.fillStyle = colour(state ?? "waiting");
  pen.globalAlpha = loud ? 1 : state === "succeeded" ? 0.3 : state ? 0.18 : 0.07;
  pen.roundRect(1.5, 2, width - 3, ROW - 4, 4);
  pen.fill();
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.6, lineCap: "round", lineJoin: "round" });
  pen.strokeStyle = colour(loud ? "surface" : state);
  pen.translate(width / 2 - 8, ROW / 2 - 8);
  pen.stroke(new Path2D(GLYPHS[state]));
  return canvas;
}

/** `rows` are strings of letters, `view` is the scrolled rectangle, and `label` names a column. */
export function paintCells(canvas, { rows, columns, cell, view, label, chosen }) {
  const { pen, colour } = prepare(canvas, view.width, view.height);
  const [x, y] = [(column) => column * cell - view.left, (row) => HEAD + row * ROW - view.top];
  const first = Math.floor(view.left / cell);
  const end = Math.min(Math.ceil((view.left + view.width) / cell), columns);
  const stamps = {};
  for (let row = Math.floor(view.top / ROW); row < rows.length && y(row) < view.height; row++) {
    for (let column = first; column < end; column++) {
      const letter = rows[row][column];
      pen.drawImage((stamps[letter] ??= stamp(LETTERS[letter], cell)), x(column), y(row), cell, ROW);
    }
  }
  if (chosen) {
    Object.assign(pen, { strokeStyle: colour("accent"), lineWidth: 2 });
    pen.roundRect(x(chosen.column) + 1, y(chosen.row) + 1, cell - 2, ROW - 2, 5);
    pen.stroke();
  }

  pen.clearRect(0, 0, view.width, HEAD);
  pen.font = `11px ${colour("sans")}`;
  const stride = Math.ceil((pen.measureText(label(Math.min(1, columns - 1))).width + 40) / cell);
  for (let column = first - (first % stride); column < end; column += stride) {
    pen.fillStyle = colour("line-strong");
    pen.fillRect(x(column) + 2, 11, 1, HEAD - 13);
    pen.fillStyle = colour("muted");
    pen.fillText(label(column), x(column) + 8, 21);
  }
}

/** All windows in one strip, each pixel in the most telling state that it covers. */
export function paintOverview(canvas, letters) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const { pen, colour } = prepare(canvas, width, height);
  const each = width / letters.length;
  for (const [letter, state] of Object.entries(LETTERS).reverse()) {
    pen.fillStyle = colour(state);
    // Failures stand taller, so that they can be told without colour.
    const inset = state === "failed" ? 0 : 5;
    for (const { index, 0: run } of letters.matchAll(new RegExp(`${letter}+`, "g"))) {
      pen.fillRect(index * each, inset, Math.max(run.length * each, 2), height - 2 * inset);
    }
  }
}
