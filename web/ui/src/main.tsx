import "uplot/dist/uPlot.min.css";

import { render } from "preact";

render(<h1>hopstitch</h1>, document.body);
