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

// Okabe and Ito's, which colour-blind readers can tell apart.
export const palette = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#222222",
  "#b8a900",
];
export const colors = { bad: "#d1242f", muted: "#7b8694" };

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
    { animation: false, color: palette, ...option, grid, tooltip: { confine: true, ...option.tooltip } },
    true,
  );
}

/** Charts of one `group` zoom together. */
export function addChart(parent, option, { height, group } = {}) {
  const box = parent.appendChild(
    element("div", { className: "chart", role: "img", ariaLabel: parent.querySelector("h2").textContent }),
  );
  if (height) box.style.height = `${height}px`;
  const chart = init(box);
  if (option) draw(chart, option);
  new ResizeObserver(() => box.clientWidth !== chart.getWidth() && chart.resize()).observe(box);
  if (group) {
    chart.group = group;
    connect(group);
  }
  return chart;
}
