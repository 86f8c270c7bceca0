// A 2-D map of a sample of the items, coloured by cluster.

import { get } from "./api.js";
import { colourOf, count, dot, fill, h, titleOf } from "./dom.js";
import { openItem } from "./item.js";
import { thumb } from "./items.js";

const MARGIN = 28;
const MOST_TITLES = 40;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export function mapView(root) {
  const caption = h("span.soft", {}, "Laying out the map…");
  const canvas = h("canvas", { role: "img", ariaLabel: "Map of the items, coloured by cluster" });
  const titles = h(".titles");
  const peek = h(".peek", { hidden: true });
  const frame = h("#map", {}, canvas, titles, peek);
  fill(root, h(".bar", {}, h("h1", {}, "Map"), caption), frame);

  let points = [], pointed = null;
  const place = ({ x, y }) => [
    MARGIN + x * (frame.clientWidth - 2 * MARGIN),
    MARGIN + y * (frame.clientHeight - 2 * MARGIN),
  ];

  function draw() {
    canvas.width = frame.clientWidth * devicePixelRatio;
    canvas.height = frame.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const radius = (points.length > 300 ? 4 : 7) * (frame.clientWidth < 600 ? 0.7 : 1);
    for (const point of points) {
      const faded = pointed && pointed.cluster.number !== point.cluster.number;
      pen.globalAlpha = faded ? 0.15 : 0.35 + 0.55 * point.confidence;
      pen.fillStyle = colourOf(point.cluster.number);
      pen.beginPath();
      pen.arc(...place(point), radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  function title([number, members]) {
    const middle = (key) => members.map((point) => point[key]).sort((a, b) => a - b)[members.length >> 1];
    const [x, y] = place({ x: middle("x"), y: middle("y") });
    const text = members[0].cluster.name || (number < 0 ? "No kind" : String(number));
    // A title near an edge leans inwards, so that it is not cut off.
    const vars = { x: `${x}px`, y: `${y}px`, lean: `${-100 * middle("x")}%` };
    return h("a", { href: `#clusters/${number}`, vars }, dot(number), text);
  }

  function layOut() {
    draw();
    const groups = [...Map.groupBy(points, (point) => point.cluster.number)];
    fill(titles, groups.sort((a, b) => b[1].length - a[1].length).slice(0, MOST_TITLES).map(title));
    // Where titles collide, that of the larger cluster stays.
    const taken = [];
    for (const link of [...titles.children]) {
      const box = link.getBoundingClientRect();
      if (taken.some((other) => overlap(box, other))) link.remove();
      else taken.push(box);
    }
  }

  function point(event) {
    const gaps = points.map(place).map(([x, y]) => Math.hypot(x - event.offsetX, y - event.offsetY));
    const least = Math.min(...gaps);
    const nearest = least < 20 ? points[gaps.indexOf(least)] : null;
    if (nearest === pointed) return;
    pointed = nearest;
    peek.hidden = !pointed;
    draw();
    if (!pointed) return;
    const [x, y] = place(pointed);
    peek.style.left = `${Math.max(0, pointed.x < 0.5 ? x + 14 : x - 184)}px`;
    peek.style.top = `${Math.max(0, Math.min(y - 60, frame.clientHeight - 210))}px`;
    fill(peek, thumb(pointed), h("strong", {}, dot(pointed.cluster.number), titleOf(pointed.cluster)));
  }

  canvas.onpointermove = canvas.onpointerdown = point;
  canvas.onclick = () => pointed && openItem(pointed.item);
  new ResizeObserver(layOut).observe(frame);

  async function refresh() {
    const map = await get("map");
    points = map.points;
    const sample = points.length < map.total ? `${points.length.toLocaleString("en")} of ` : "";
    caption.textContent = `${sample}${count(map.total, "item")}. Alike ones lie close; pale ones are in doubt.`;
    frame.dataset.points = points.length;
    layOut();
  }
  return { refresh, showsClusters: true };
}
