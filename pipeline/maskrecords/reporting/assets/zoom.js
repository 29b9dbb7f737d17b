// Zooms and pans a picture by wheel, drag and pinch.
"use strict";

class Zoom {
  static MOST_SCALE = 48;

  /** `onChange` is called after each move that the user makes. */
  constructor(picture, onChange) {
    Object.assign(this, { picture, onChange, pointers: new Map() });
    const { stage } = picture;
    stage.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    stage.addEventListener("dblclick", (event) => this.by(2, this.offsetOf(event)));
    stage.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      stage.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, this.offsetOf(event));
    });
    stage.addEventListener("pointermove", (event) => this.drag(event));
    for (const type of ["pointerup", "pointercancel"]) {
      stage.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
  }

  /** Returns how far an event is from the middle of the stage, in screen pixels. */
  offsetOf({ clientX, clientY }) {
    const { left, top, width, height } = this.picture.stage.getBoundingClientRect();
    return { x: clientX - left - width / 2, y: clientY - top - height / 2 };
  }

  /** Returns the image's point under such an offset. */
  pointAt(offset) {
    const { x, y, scale } = this.picture.view;
    return { x: x + offset.x / scale, y: y + offset.y / scale };
  }

  get isFitted() {
    return this.picture.view.scale <= this.picture.fitted.scale * 1.0001;
  }

  limited(scale) {
    const least = this.picture.fitted.scale;
    return clamp(scale, least, Math.max(Zoom.MOST_SCALE, 2 * least));
  }

  /** Shows the view that is nearest to the given one and keeps the picture on the stage. */
  to(view) {
    const { stage, drawing } = this.picture;
    const scale = this.limited(view.scale);
    const within = (middle, side, room) => {
      const half = Math.min(room / scale, side) / 2;
      return clamp(middle, half, side - half);
    };
    const x = within(view.x, drawing.width, stage.clientWidth);
    this.picture.place({ x, y: within(view.y, drawing.height, stage.clientHeight), scale });
  }

  /** Scales by a factor, and brings the point that was at `from` to `onto`. */
  by(factor, from = { x: 0, y: 0 }, onto = from) {
    if (!this.picture.drawing) return;
    const [point, scale] = [this.pointAt(from), this.limited(this.picture.view.scale * factor)];
    this.to({ x: point.x - onto.x / scale, y: point.y - onto.y / scale, scale });
    this.onChange();
  }

  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a touchpad arrives as small steps of the wheel, with Ctrl.
    this.by(2 ** clamp(-pixels / (event.ctrlKey ? 80 : 300), -1, 1), this.offsetOf(event));
  }

  drag(event) {
    if (!this.pointers.has(event.pointerId)) return;
    const before = this.grip();
    this.pointers.set(event.pointerId, this.offsetOf(event));
    const after = this.grip();
    this.by(before.span && after.span ? after.span / before.span : 1, before, after);
  }

  /** Returns the middle of the first two pointers, and the distance between them. */
  grip() {
    const [one, other = one] = this.pointers.values();
    return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, span: Math.hypot(one.x - other.x, one.y - other.y) };
  }
}
