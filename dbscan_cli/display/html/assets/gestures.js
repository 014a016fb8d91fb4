// Moves the plot by keyboard and by touch. A move is a `zoom` factor, and a shift `across` and `up` in view widths.

const STILL = 5; // pixels that the pointer may slip during a click
const KEY_MOVES = {
  ArrowLeft: { across: -0.2 },
  ArrowRight: { across: 0.2 },
  ArrowUp: { up: 0.2 },
  ArrowDown: { up: -0.2 },
  "+": { zoom: 2 },
  "=": { zoom: 2 },
  "-": { zoom: 0.5 },
};

function listenToKeys(plot, onMove) {
  plot.onkeydown = (event) => {
    if (!(event.key in KEY_MOVES) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    onMove(KEY_MOVES[event.key]);
  };
  byId("zoom-in").onclick = () => onMove(KEY_MOVES["+"]);
  byId("zoom-out").onclick = () => onMove(KEY_MOVES["-"]);
}

/**
 * Calls `onClick` after a click or tap that did not move, once the plot has had a frame to find what is there.
 * Calls `onLeave` whenever something else may have come under the pointer. A slip during a click does not count.
 */
function listenToStillClicks(plot, onClick, onLeave) {
  let pressed, hasMoved;
  const follow = ({ type, buttons, x, y }) => {
    if (type === "mousedown") [pressed, hasMoved] = [{ x, y }, false];
    else if (!buttons || !pressed || Math.hypot(x - pressed.x, y - pressed.y) > STILL) hasMoved = true;
    if (hasMoved) onLeave();
  };
  // A tap sends mouse events too.
  for (const type of ["mousedown", "mousemove", "wheel"]) plot.addEventListener(type, follow, true);
  plot.addEventListener("click", ({ target }) => {
    if (!hasMoved && target.matches("canvas")) requestAnimationFrame(() => requestAnimationFrame(onClick));
  });
}

/** Hides touches from Plotly, so that one finger scrolls the page. Two fingers move the plot, and a tap is a click. */
function listenToTouches(plot, onMove) {
  let start, now;
  const measure = ([first, second]) => ({
    x: (first.clientX + second.clientX) / 2,
    y: (first.clientY + second.clientY) / 2,
    gap: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  });
  const follow = (event) => {
    event.stopPropagation();
    const { left, top, width, height } = plot.getBoundingClientRect();
    const style = plot.firstElementChild.style;
    if (event.touches.length === 2) {
      if (event.cancelable) event.preventDefault();
      now = measure(event.touches);
      start ??= now;
      // Stretch the picture while the fingers move, since redrawing is too slow to follow them.
      style.transformOrigin = `${start.x - left}px ${start.y - top}px`;
      style.transform = `translate(${now.x - start.x}px, ${now.y - start.y}px) scale(${now.gap / start.gap})`;
    } else if (start) {
      const zoom = now.gap / start.gap;
      const shift = (axis, centre) => start[axis] - centre - (now[axis] - centre) / zoom;
      const move = { zoom, across: shift("x", left + width / 2) / width, up: -shift("y", top + height / 2) / height };
      start = style.transform = null;
      onMove(move);
    }
  };
  for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
    plot.addEventListener(type, follow, { capture: true, passive: false });
  }
}
