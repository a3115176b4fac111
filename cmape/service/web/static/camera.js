// Which part of the map is in view. It follows the wheel, a drag and a pinch.

const MARGIN = { x: 52, y: 34 };
const [FARTHEST, NEAREST] = [0.5, 200];
const MOST_STRETCH = 1.7;
const DRAG_FROM = 5;

export class Camera {
  /** Calls `moved` after each change, and `tapped` with the event of a press that was no drag. */
  constructor(element, moved, tapped) {
    Object.assign(this, { element, moved, zoom: 1, x: 0, y: 0, bounds: { x: 0, y: 0, width: 1, height: 1 } });
    new ResizeObserver(() => this.measure()).observe(element.parentElement);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#followPointers(tapped);
  }

  measure() {
    ({ width: this.width, height: this.height } = this.element.getBoundingClientRect());
    this.moved();
  }

  /** Pixels for each unit of the layout, across and down. The two differ a little where that fills the view better. */
  get scale() {
    const fits = (room, size) => (this.zoom * Math.max(room, 1)) / Math.max(size, 1e-9);
    const across = fits(this.width - 2 * Math.min(MARGIN.x, this.width / 10), this.bounds.width);
    const down = fits(this.height - 2 * MARGIN.y, this.bounds.height);
    return [Math.min(across, down * MOST_STRETCH), Math.min(down, across * MOST_STRETCH)];
  }

  project({ x, y }) {
    const [across, down] = this.scale;
    return { x: (x - this.x) * across + this.width / 2, y: (y - this.y) * down + this.height / 2 };
  }

  sees({ x, y }, margin = 0) {
    return x >= margin && y >= margin && x <= this.width - margin && y <= this.height - margin;
  }

  fit(bounds = this.bounds) {
    this.bounds = bounds;
    this.centre(bounds, 1);
  }

  centre({ x, y }, zoom = this.zoom) {
    Object.assign(this, { x, y, zoom });
    this.measure();
  }

  pan(dx, dy) {
    this.x -= dx / this.scale[0];
    this.y -= dy / this.scale[1];
    this.moved();
  }

  /** Keeps in its place what is under a point of the window, or else the middle. */
  zoomBy(factor, at) {
    const box = this.element.getBoundingClientRect();
    const [dx, dy] = at ? [at.x - box.x - box.width / 2, at.y - box.y - box.height / 2] : [0, 0];
    this.pan(-dx, -dy);
    this.zoom = Math.min(NEAREST, Math.max(FARTHEST, this.zoom * factor));
    this.pan(dx, dy);
  }

  /** The wheel scrolls the page as usual, unless the map has the focus or Ctrl is held, as in a touchpad's pinch. */
  #wheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.element) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 160), event);
  }

  #followPointers(tapped) {
    const { element } = this;
    const pressed = new Map();
    let first, dragged;
    element.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pressed.set(event.pointerId, event);
      [first, dragged] = [event, pressed.size > 1];
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      const last = pressed.get(event.pointerId);
      const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
      if (!last || !(dragged ||= apart(event, first) > DRAG_FROM)) return;
      const other = [...pressed.values()].find((each) => each !== last);
      if (other) this.zoomBy(apart(event, other) / (apart(last, other) || 1), other);
      else this.pan(event.x - last.x, event.y - last.y);
      pressed.set(event.pointerId, event);
    });
    element.addEventListener("pointerup", (event) => pressed.delete(event.pointerId) && !dragged && tapped(first));
    element.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  }
}
