import { addIcons } from "/shared/parts/icons.js";

addIcons({
  file: "M3.5 1.8h5.7l3.3 3.4v9H3.5zM9 2v3.5h3.4",
  chevron: "M6 4l4 4-4 4",
  "left-pane": "M2 3h12v10H2zM6 3v10",
  "right-pane": "M2 3h12v10H2zM10 3v10",
  "low-pane": "M2 3h12v10H2zM2 9.5h12",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H6",
  split: "M2 3h12v10H2zM2 7.5h12",
  calendar: "M2.5 3.5h11v10h-11zM2.5 6.5h11M5.5 2v3m5-3v3",
  braces: "M6 2.5C3 2.5 5.5 8 2.5 8c3 0 .5 5.5 3.5 5.5M10 2.5c3 0 .5 5.5 3.5 5.5-3 0-.5 5.5-3.5 5.5",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.7h.01M8 6.7h.01M11.5 6.7h.01M5.5 9.5h5",
  eye: "M1.5 8C4 2.7 12 2.7 14.5 8 12 13.3 4 13.3 1.5 8zM8 6.2a1.8 1.8 0 1 0 .01 0z",
  flask: "M5.5 2h5M6.5 2v4.2L3 12.5q-.5 1.5 1 1.5h8q1.5 0 1-1.5L9.5 6.2V2M4.5 10h7",
  stop: "M4 4h8v8H4z",
});
