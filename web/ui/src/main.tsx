import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/charts.css";

import { render } from "preact";

import { App } from "./shell/App";

// A chart's canvas is drawn once, in whichever font is there by then.
const start = () => render(<App />, document.body.appendChild(document.createElement("div")));
document.fonts.load("1em Inter").then(start, start);
