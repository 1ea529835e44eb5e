"""Draws the ratios of tests/bench/run as an SVG bar chart."""
LEFT, UNIT, ROW, TOP = 170, 400, 18, 50


def draw_chart(ratios):
    """`ratios` holds (workload, size, ratio)."""
    bottom = TOP + ROW * len(ratios)
    width = LEFT + round(UNIT * max(1, *(ratio for _, _, ratio in ratios))) + 60
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 10}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             '<text x="10" y="20" font-size="14">Cost over the best peer\'s: shorter is better'
             '</text>']
    for ratio, label in (0.5, "twice as fast"), (1, "the best peer"):
        x = LEFT + UNIT * ratio
        parts += [f'<path d="M{x} {TOP - 4}V{bottom}" stroke="#999" stroke-dasharray="3"/>',
                  f'<text x="{x}" y="{TOP - 8}" text-anchor="middle" fill="#555">{label}</text>']
    for row, (workload, size, ratio) in enumerate(ratios):
        y, length = TOP + ROW * row, round(UNIT * ratio)
        label = f"{workload}, {size:,}"
        parts += [f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
                  f'<rect x="{LEFT}" y="{y + 2}" width="{length}" height="13" fill="#2a6f97"/>',
                  f'<text x="{LEFT + length + 5}" y="{y + 12}">{ratio:.2f}</text>']
    return "\n".join([*parts, "</svg>\n"])
