import { Dialog } from "../components/Dialog";
import type { Screen } from "../screens";

export function KeysDialog({ tabs, onClose }: { tabs: Screen[]; onClose: () => void }) {
  const keys = [
    [["/"], "Find journeys by ID or FIELD=VALUE"],
    ...tabs.map((tab, index) => [[`${(index + 1) % 10}`], tab.title] as const),
    [["[", "]"], "Earlier, later"],
    [["-", "+"], "Zoom out, zoom in"],
    [["t"], "Light or dark theme"],
    [["u"], "UTC or local time"],
    [["?"], "This list"],
  ] as const;
  return (
    <Dialog title="Keys" onClose={onClose}>
      <dl class="pairs">
        {keys.map(([pressed, meaning]) => [
          <dt>
            {pressed.map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
          </dt>,
          <dd>{meaning}</dd>,
        ])}
      </dl>
      <p class="muted">
        Drag over a chart to zoom; the browser's Back button undoes it. <a href="licences.txt">Licences</a>
      </p>
    </Dialog>
  );
}
