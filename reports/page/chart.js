import { BarChart, CustomChart, HeatmapChart, LineChart, ScatterChart } from "echarts/charts";
import {
  DataZoomComponent,
  GridComponent,
  LegendComponent,
  MarkLineComponent,
  TooltipComponent,
  VisualMapContinuousComponent,
} from "echarts/components";
import { connect, getInstanceByDom, init, use } from "echarts/core";
import { CanvasRenderer } from "echarts/renderers";
import { element } from "./dom.js";

use([BarChart, CustomChart, HeatmapChart, LineChart, ScatterChart, CanvasRenderer]);
use([
  DataZoomComponent,
  GridComponent,
  LegendComponent,
  MarkLineComponent,
  TooltipComponent,
  VisualMapContinuousComponent,
]);

// For those who want a chart's numbers in the console.
window.chartIn = getInstanceByDom;

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
// A canvas keeps the colours that it was drawn with.
darkScheme.onchange = () => location.reload();
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Okabe and Ito's, which colour-blind readers can tell apart.
export const palette = [
  themed("blue"),
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  themed("ink"),
  "#b8a900",
];
export const colors = Object.fromEntries(
  ["bad", "muted", "line", "paper", "ink", "faint"].map((name) => [name, themed(name)]),
);

export const legend = { type: "scroll", top: 4, itemWidth: 18, itemHeight: 10 };
export const slider = {
  type: "slider",
  height: 20,
  bottom: 10,
  showDataShadow: false,
  showDetail: false,
  brushSelect: false,
};

export function axis(format, more = {}) {
  return {
    type: "value",
    nameLocation: "middle",
    nameGap: 28,
    ...more,
    axisLabel: { formatter: (value) => format(value), hideOverlap: true, ...more.axisLabel },
  };
}

/** What a tooltip's formatter returns. A string would be taken for HTML. */
export const lines = (...texts) =>
  element(
    "div",
    {},
    texts
      .flat()
      .filter(Boolean)
      .map((text) => element("div", {}, text)),
  );

export function draw(chart, option) {
  const grid = {
    left: 8,
    right: 16,
    top: 40,
    bottom: option.dataZoom ? 44 : 8,
    outerBoundsMode: "same",
    ...option.grid,
  };
  chart.setOption(
    {
      animation: false,
      backgroundColor: "transparent",
      color: palette,
      ...option,
      grid,
      tooltip: { confine: true, ...option.tooltip },
    },
    true,
  );
}

/** Charts of one `group` zoom together. */
export function addChart(parent, option, { height, group } = {}) {
  const box = parent.appendChild(
    element("div", { className: "chart", role: "img", ariaLabel: parent.querySelector("h2").textContent }),
  );
  if (height) box.style.height = `${height}px`;
  // ECharts would take every wheel and swipe, and the page could not scroll past the chart.
  const leaveToPage = (type, isZoom) =>
    box.addEventListener(type, (event) => isZoom(event) || event.stopPropagation(), {
      capture: true,
      passive: true,
    });
  for (const type of ["wheel", "mousewheel"]) leaveToPage(type, (event) => event.ctrlKey || event.metaKey);
  leaveToPage(
    "touchmove",
    ({ touches }) => touches.length > 1 || touches[0].clientY > box.getBoundingClientRect().bottom - 48,
  );
  const chart = init(box, darkScheme.matches ? "dark" : null);
  if (option) draw(chart, option);
  new ResizeObserver(() => box.clientWidth !== chart.getWidth() && chart.resize()).observe(box);
  if (group) {
    chart.group = group;
    connect(group);
  }
  return chart;
}
