const HOP_COLOURS = 8;

/** A hop has one colour on every screen. */
export const hopColour = (index: number) => `var(--hop-${index % HOP_COLOURS})`;

export const hopName = (hop: { from: string; to: string }) => `${hop.from} → ${hop.to}`;

const HopSwatch = ({ index }: { index: number }) => <span class="swatch" style={{ color: hopColour(index) }} />;

export const hopsOf = (steps: { name: string }[]) =>
  steps.slice(1).map((step, index) => ({ from: steps[index]?.name ?? "", to: step.name }));

export const HopLabel = ({ hop, index }: { hop: { from: string; to: string }; index: number }) => (
  <span class="inline">
    <HopSwatch index={index} />
    {hopName(hop)}
  </span>
);

export const HopLegend = ({ steps }: { steps: { name: string }[] }) => (
  <div class="legend hop-legend">
    {hopsOf(steps).map((hop, index) => (
      <HopLabel key={index} hop={hop} index={index} />
    ))}
  </div>
);
