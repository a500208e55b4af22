// Pans and zooms a sheet within a frame. It sets the transform itself, so that moving renders nothing.

const LEAST_ROOM = 32;
const LARGEST = 2;
const READABLE = 0.45;
const GLIDE = { duration: 260, easing: "ease-out" };
const MOST_GLIDING = 150;
const ARROWS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  /** Until someone moves it, the camera keeps the whole sheet in view. */
  moved = false;

  /** Unasked, it goes no smaller than `least` for the sake of showing all, unless the sheet is far too large. */
  constructor(frame, sheet, least = 0) {
    Object.assign(this, { frame, sheet, least });
    // Measuring the sheet lays it out, which must not mean the text of thousands of assets.
    sheet.toggleAttribute("data-far", true);
    frame.onpointerdown = (event) => this.#drag(event);
    frame.onkeydown = (event) => this.#key(event);
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get #fitting() {
    const { frame, sheet } = this;
    const { x, y } = this.#padding;
    const room = (size, padding) => Math.max(size - 2 * padding, LEAST_ROOM);
    return Math.min(
      room(frame.clientWidth, x) / sheet.offsetWidth,
      room(frame.clientHeight, y) / sheet.offsetHeight,
      1,
    );
  }

  get #resting() {
    const fitting = this.#fitting;
    return fitting > this.least / 3 ? Math.max(fitting, this.least) : fitting;
  }

  fit(scale = this.#fitting) {
    this.#centre(this.sheet.offsetWidth / 2, this.sheet.offsetHeight / 2, scale);
    this.moved = false;
  }

  /** The view that nobody has asked for. */
  rest() {
    if (!this.moved) this.fit(this.#resting);
  }

  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.#fitting / 2), LARGEST);
    this.#place(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  /** Brings a box of the sheet to the middle, unless it can be read where it is. */
  reveal(box) {
    const { sheet, scale } = this;
    if (scale >= READABLE && this.#shows(box, this.#padding)) return;
    const { transform } = getComputedStyle(sheet);
    if (scale >= READABLE && this.#shows(box)) this.#nudge(box);
    else this.#centre(box.left + box.width / 2, box.top + box.height / 2, scale < READABLE ? 0.85 : scale);
    if (this.#mayGlide) sheet.animate([{ transform, offset: 0 }], GLIDE);
  }

  /** After a new layout, keeps one asset where it was: the selected one if it is in view, or else the most central. */
  follow(before, after, selected) {
    const { frame, sheet, scale, moved } = this;
    const from = sheet.style.transform;
    const offCentre = (name) => {
      const { left, top } = before.get(name);
      if (name === selected && this.#shows(before.get(name))) return -1;
      return Math.hypot(this.x + left * scale - frame.clientWidth / 2, this.y + top * scale - frame.clientHeight / 2);
    };
    const [held] = [...before.keys()].filter((name) => after.has(name)).sort((a, b) => offCentre(a) - offCentre(b));
    if (held === undefined) return this.fit(this.#resting);
    const [was, is] = [before.get(held), after.get(held)];
    this.#place(this.x + (was.left - is.left) * scale, this.y + (was.top - is.top) * scale);
    this.moved = moved;
    const whole = { left: 0, top: 0, width: sheet.offsetWidth, height: sheet.offsetHeight };
    const couldShowAll = this.#resting === this.#fitting && !this.#shows(whole, this.#padding);
    if (couldShowAll || scale < 0.8 * this.#resting) this.rest();
    if (this.#mayGlide) this.#glide(from, before, after);
  }

  get #mayGlide() {
    return this.sheet.childElementCount <= MOST_GLIDING && !matchMedia("(prefers-reduced-motion)").matches;
  }

  /** The sheet and its assets move in step, so that the one which is held stands still. Edges appear when they rest. */
  #glide(transform, before, after) {
    const { sheet } = this;
    sheet.animate([{ transform, offset: 0 }], GLIDE);
    let hasMoved = false;
    for (const asset of sheet.querySelectorAll(".asset")) {
      const [was, is] = [before.get(asset.dataset.name), after.get(asset.dataset.name)];
      const start = was ? { translate: `${was.left - is.left}px ${was.top - is.top}px` } : { opacity: 0 };
      asset.animate([{ ...start, offset: 0 }], GLIDE);
      hasMoved ||= was && (was.left !== is.left || was.top !== is.top);
    }
    if (!hasMoved) return;
    for (const rest of sheet.querySelectorAll(":scope > :not(.asset)"))
      rest.animate({ opacity: [0, 0, 1] }, GLIDE.duration);
  }

  /** The point of the sheet that a pointer is over. */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: (clientX - left - this.x) / this.scale, y: (clientY - top - this.y) / this.scale };
  }

  /** The frame's `scroll-padding` keeps assets clear of the controls that lie over it. */
  get #padding() {
    const { scrollPaddingLeft, scrollPaddingTop } = getComputedStyle(this.frame);
    return { x: parseFloat(scrollPaddingLeft), y: parseFloat(scrollPaddingTop) };
  }

  #shows({ left, top, width, height }, padding = { x: 0, y: 0 }) {
    const { scale, frame } = this;
    const fits = (start, size, room, padding) => start >= padding - 1 && start + size * scale <= room - padding + 1;
    return (
      fits(this.x + left * scale, width, frame.clientWidth, padding.x) &&
      fits(this.y + top * scale, height, frame.clientHeight, padding.y)
    );
  }

  /** Just far enough to bring a box out of the padding. */
  #nudge({ left, top, width, height }) {
    const { frame, scale, moved } = this;
    const { x, y } = this.#padding;
    const within = (now, start, size, room, padding) =>
      Math.max(padding - start * scale, Math.min(now, room - padding - (start + size) * scale));
    this.#place(within(this.x, left, width, frame.clientWidth, x), within(this.y, top, height, frame.clientHeight, y));
    this.moved = moved;
  }

  #centre(x, y, scale) {
    this.#place(this.frame.clientWidth / 2 - x * scale, this.frame.clientHeight / 2 - y * scale, scale);
  }

  #place(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale, moved: true });
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.sheet.toggleAttribute("data-far", scale < READABLE);
  }

  #drag(press) {
    if (press.button !== 0) return;
    const { x, y, frame } = this;
    frame.onpointermove = (move) => {
      const [dx, dy] = [move.clientX - press.clientX, move.clientY - press.clientY];
      if (!move.buttons) frame.onpointermove = null;
      else if (frame.hasPointerCapture(move.pointerId)) this.#place(x + dx, y + dy);
      // Once the pointer is captured, letting go of it is no click on the asset under it.
      else if (Math.hypot(dx, dy) > 4) frame.setPointerCapture(move.pointerId);
    };
  }

  #wheel(event) {
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    // A pinch on a trackpad comes as small turns of the wheel with Ctrl held.
    const turn = Math.max(-0.4, Math.min(0.4, event.deltaY * (event.ctrlKey ? 0.01 : 0.002)));
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#place(this.x - event.deltaX, this.y);
    else this.zoom(Math.exp(-turn), event.clientX - left, event.clientY - top);
  }

  #key(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) this.#place(this.x + ARROWS[key][0], this.y + ARROWS[key][1]);
    else if (key === "+" || key === "=") this.zoom(1.4);
    else if (key === "-") this.zoom(1 / 1.4);
    else if (key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
