//! The charts of a report, and the hidden sheet that holds their points.

use rust_xlsxwriter::{
    Chart, ChartAxisCrossing, ChartAxisLabelPosition, ChartFont, ChartFormat, ChartLegendPosition, ChartLine,
    ChartRange, ChartSolidFill, ChartType, Worksheet,
};

use super::layout::BLUE;
use super::{XlsxResult, formats};
use crate::rules::dates::DateSystem;
use crate::sweep::statistics::{Bin, Statistics};

const SHEET: &str = "Chart data";
const BINS: usize = 40;
/// The most intervals on the value axis of the cumulative curve.
const TICKS: usize = 6;
const ORANGE: u32 = 0xE0_8A_2E;
/// The outer band of a fan, and the inner.
const BANDS: [u32; 2] = [0xD3_E0_EE, 0x93_B4_D6];

pub struct ChartData {
    sheet: Worksheet,
    columns: u16,
}

fn grid() -> ChartLine {
    ChartLine::new().set_color(0xE3_E3_E3).clone()
}

fn chart(kind: ChartType, title: &str) -> Chart {
    let mut chart = Chart::new(kind);
    chart.title().set_name(title).set_font(ChartFont::new().set_size(12).set_bold());
    chart.chart_area().set_format(ChartFormat::new().set_border(&grid()));
    chart
}

fn fill(colour: u32) -> ChartFormat {
    ChartFormat::new().set_solid_fill(ChartSolidFill::new().set_color(colour)).set_no_border().clone()
}

impl ChartData {
    pub fn new() -> XlsxResult<Self> {
        let mut sheet = Worksheet::new();
        sheet.set_name(SHEET)?.set_hidden(true);
        Ok(Self { sheet, columns: 0 })
    }

    pub fn finish(self) -> Worksheet {
        self.sheet
    }

    fn column<T: rust_xlsxwriter::IntoExcelData>(
        &mut self,
        values: impl IntoIterator<Item = T>,
    ) -> XlsxResult<ChartRange> {
        let (col, mut last) = (self.columns, 0);
        for (value, row) in values.into_iter().zip(0..) {
            self.sheet.write(row, col, value)?;
            last = row;
        }
        self.columns += 1;
        Ok(ChartRange::new_from_range(SHEET, 0, col, last, col))
    }

    /// A histogram, and the cumulative curve. `own` is the output's number format.
    pub fn distribution(&mut self, output: &Statistics, own: &str, dates: DateSystem) -> XlsxResult<Vec<Chart>> {
        let bins = output.histogram(BINS);
        let edges: Vec<f64> = bins.iter().map(Bin::lower).collect();
        let code = formats::distinguishing(own, &edges, dates);
        let labels = self.column(edges.iter().map(|&edge| formats::shown(&edge.into(), &code, dates)))?;
        let shares = self.column(bins.iter().map(|bin| bin.count() as f64 / output.numbers() as f64))?;
        let mut histogram = chart(ChartType::Column, "Distribution");
        histogram.add_series().set_categories(&labels).set_values(&shares).set_gap(8).set_format(&mut fill(BLUE));
        let interval = bins.len().div_ceil(5) as u16;
        histogram
            .x_axis()
            .set_name("Value, at the left edge of each bar")
            .set_label_interval(interval)
            .set_tick_interval(interval);
        histogram.y_axis().set_name("Share of scenarios").set_num_format("0%").set_major_gridlines_line(&grid());

        let fractions = || (0..=200).map(|step| f64::from(step) / 200.0);
        let (values, chances) =
            (self.column(fractions().map(|fraction| output.percentile(fraction)))?, self.column(fractions())?);
        let mut curve = chart(ChartType::ScatterStraight, "Chance of this value or less");
        curve
            .add_series()
            .set_categories(&values)
            .set_values(&chances)
            .set_format(ChartLine::new().set_color(BLUE).set_width(2));
        curve.x_axis().set_num_format(&code).set_major_gridlines(true).set_major_gridlines_line(&grid());
        if let [first, .., last] = output.histogram(TICKS)[..] {
            curve.x_axis().set_min(first.lower()).set_max(last.upper()).set_major_unit(first.upper() - first.lower());
            curve.x_axis().set_crossing(ChartAxisCrossing::AxisValue(first.lower()));
        }
        curve
            .y_axis()
            .set_min(0)
            .set_max(1)
            .set_major_unit(0.25)
            .set_num_format("0%")
            .set_major_gridlines_line(&grid());
        curve.y_axis().set_label_position(ChartAxisLabelPosition::Low);
        histogram.legend().set_hidden();
        curve.legend().set_hidden();
        Ok(vec![histogram, curve])
    }

    /// Each bar has a title, and the change in the output when that input is low, and when it is high.
    pub fn tornado(&mut self, bars: &[(&str, [Option<f64>; 2])], code: &str) -> XlsxResult<Chart> {
        let titles = self.column(bars.iter().map(|bar| bar.0.chars().take(40).collect::<String>()))?;
        let mut tornado = chart(ChartType::Bar, "Change from the base case, one input at a time");
        // Two bars on one side of the base case would hide each other.
        let is_one_sided = bars.iter().any(|bar| matches!(bar.1, [Some(low), Some(high)] if low * high > 0.0));
        for (end, (name, colour)) in [("Input low", ORANGE), ("Input high", BLUE)].into_iter().enumerate() {
            let changes = self.column(bars.iter().map(|bar| bar.1[end]))?;
            tornado
                .add_series()
                .set_name(name)
                .set_categories(&titles)
                .set_values(&changes)
                .set_overlap(if is_one_sided { 0 } else { 100 })
                .set_gap(50)
                .set_format(&mut fill(colour));
        }
        tornado.legend().set_position(ChartLegendPosition::Bottom);
        tornado.y_axis().set_reverse().set_label_position(ChartAxisLabelPosition::Low);
        tornado
            .x_axis()
            .set_num_format(code)
            .set_major_gridlines_line(&grid())
            .set_label_position(ChartAxisLabelPosition::High);
        Ok(tornado)
    }

    /// The bands of outputs that follow each other, with their median.
    pub fn fan(&mut self, periods: &[String], outputs: &[Statistics], code: &str) -> XlsxResult<Chart> {
        let labels = self.column(periods.iter().map(|period| period.chars().take(24).collect::<String>()))?;
        let mut fan = chart(ChartType::AreaStacked, "Range of outcomes");
        let layers = [
            (0.05, "", None),
            (0.25, "5% to 95%", Some(BANDS[0])),
            (0.75, "25% to 75%", Some(BANDS[1])),
            (0.95, "", Some(BANDS[0])),
        ];
        let mut below = None;
        for (fraction, name, colour) in layers {
            let height = |output: &Statistics| {
                Some(output.percentile(fraction)? - below.map_or(Some(0.0), |below| output.percentile(below))?)
            };
            let heights = self.column(outputs.iter().map(height))?;
            let series = fan.add_series().set_categories(&labels).set_values(&heights);
            series
                .set_format(&mut colour.map_or_else(|| ChartFormat::new().set_no_fill().set_no_border().clone(), fill));
            if name.is_empty() {
                series.delete_from_legend(true)
            } else {
                series.set_name(name)
            };
            below = Some(fraction);
        }
        let (mut line, medians) =
            (Chart::new(ChartType::Line), self.column(outputs.iter().map(|output| output.percentile(0.5)))?);
        line.add_series()
            .set_name("Median")
            .set_categories(&labels)
            .set_values(&medians)
            .set_format(ChartLine::new().set_color(BLUE).set_width(2));
        fan.combine(&line);
        fan.legend().set_position(ChartLegendPosition::Bottom);
        let interval = periods.len().div_ceil(12).min(usize::from(u16::MAX)) as u16;
        fan.x_axis()
            .set_label_interval(interval)
            .set_tick_interval(interval)
            .set_label_position(ChartAxisLabelPosition::Low);
        fan.y_axis().set_num_format(code).set_major_gridlines_line(&grid());
        Ok(fan)
    }
}
