import { addIcons } from "/shared/parts/icons.js";

addIcons({
  downstream: "M1.5 5.5h5v5h-5zM6.5 8H9m1.5 0H15m-2.25-2.25v4.5",
  link: "M6.8 9.2l2.4-2.4M7.3 4.7l1-1a2.8 2.8 0 0 1 4 4l-1 1M8.7 11.3l-1 1a2.8 2.8 0 0 1-4-4l1-1",
  pencil: "M2.5 13.5l.7-3.2 7.6-7.6 2.5 2.5-7.6 7.6zM9.3 4.2l2.5 2.5",
  bin: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9M6.7 7v4m2.6-4v4",
  restore: "M2.7 9A5.4 5.4 0 1 0 4 4.3L2.5 6m0-3.5V6H6M8 5.5v3l2 1",
  sheet: "M2 3h12v10H2zM2 6.3h12M2 9.6h12M6 3v10",
  radar:
    "M8 8h.01M5.2 5.2a4 4 0 0 0 0 5.6m5.6-5.6a4 4 0 0 1 0 5.6M3.2 3.2a6.8 6.8 0 0 0 0 9.6m9.6-9.6a6.8 6.8 0 0 1 0 9.6",
});
