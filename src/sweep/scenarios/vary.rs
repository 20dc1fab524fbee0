//! The rules by which an input may vary: lists, grids and distributions.

use super::source::InputSource;
use super::{InputCell, Resolver};
use crate::error::suggestion;
use crate::formula::split_list;
use crate::functions::distributions::{
    self, Argument, Direct, Distribution, DistributionFamily, Draw, Mixture, Parameters,
};
use crate::rules::digits::{Rounding, round_any_places};
use crate::rules::random;
use crate::rules::typing::{typed, typed_as_text};
use crate::workbook::value::{ErrorKind, Packed, Value};

const MOST_POINTS: f64 = 1e7;
const GRID: &str = "write grid(FROM,TO,POINTS), with a whole number of points from 2 to 10,000,000";
const TRUNCATED: &str = "write truncated(DISTRIBUTION,MIN,MAX), where one end may be left empty";
const ANY_RULE: &str = "write a list such as 1,2,5, steps such as 40..60:5, or a distribution such as normal(50,5)";

/// The error says what to write instead.
type RuleResult<T> = Result<T, String>;

fn names() -> impl Iterator<Item = &'static str> {
    ["grid", "truncated"].into_iter().chain(distributions::ALL.iter().filter_map(Distribution::name))
}

/// The source for `inputs[place]`.
pub fn parse(rule: &str, resolver: &dyn Resolver, inputs: &[InputCell], place: usize) -> RuleResult<InputSource> {
    let (parser, rule) = (Parser { resolver, inputs, place }, rule.trim());
    let list = |values| InputSource::List { values, run: 1 };
    match (call(rule), rule.split_once("..").filter(|_| !rule.contains(','))) {
        (Some((name, rest)), _) if name == "grid" => parser.grid(rest).map(list),
        (Some((name, rest)), _) => parser.draw(&name, rest).map(|draw| InputSource::Draw(Box::new(draw))),
        (None, Some((from, rest))) => {
            let (to, step) = rest.split_once(':').unwrap_or((rest, "1"));
            stepped(parser.constant(from)?, parser.constant(to)?, parser.constant(step)?).map(list)
        }
        (None, None) => parser.list(rule).map(list),
    }
}

/// Why a valid rule may not say what was meant. `source` is what [`parse`] made of it.
pub fn doubt(rule: &str, source: &InputSource, input: &InputCell) -> Option<&'static str> {
    let is_thousands = |item: &str| item.len() == 3 && item.starts_with('0') && item.parse::<u16>().is_ok();
    let is_share_of_the_mean = |(name, rest): (String, &str)| match split_list(rest.trim_end_matches(')'))[..] {
        [mean, deviation] => {
            name == "normal" && deviation.ends_with('%') && mean.parse::<f64>().is_ok_and(|mean| mean.abs() >= 2.0)
        }
        _ => false,
    };
    let InputSource::List { values, .. } = source else {
        let why = "a deviation of 10% is 0.1, and not a tenth of the mean, which is written normal(50,50*10%)";
        return call(rule).is_some_and(is_share_of_the_mean).then_some(why);
    };
    if !input.own_value.is_number() {
        None
    } else if values.iter().any(|value| value.is_text()) {
        Some("it puts text in a cell that holds a number")
    } else if rule.split(',').skip(1).any(is_thousands) {
        Some("each comma starts a new value, so write 1000 for 1,000")
    } else if values.len() == 1 && !rule.contains(':') && rule.split_once("..").is_some_and(|(from, to)| from != to) {
        Some("it gives one value, since the step is 1 unless you write FROM..TO:STEP")
    } else {
        None
    }
}

/// `MIN..MAX`, of which either end or the whole may be left out.
pub fn bounds(text: &str, resolver: &dyn Resolver) -> RuleResult<[f64; 2]> {
    let parser = Parser { resolver, inputs: &[], place: 0 };
    let (least, most) = if text.trim().is_empty() {
        ("", "")
    } else {
        text.split_once("..").ok_or("write bounds such as 0..100, 0.. or ..5%")?
    };
    let end = |text: &str, open: f64| if text.trim().is_empty() { Ok(open) } else { parser.constant(text) };
    Some([end(least, f64::NEG_INFINITY)?, end(most, f64::INFINITY)?])
        .filter(|ends| ends[0] <= ends[1])
        .ok_or("the lower bound is above the upper".into())
}

/// The name in lower case and what follows its bracket, unless it is a list such as `Small (S),Large (L)`.
fn call(rule: &str) -> Option<(String, &str)> {
    let (name, rest) = rule.split_once('(')?;
    let name = name.trim_end().to_ascii_lowercase();
    let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_word && (!rest.contains("),") || split_list(rule).len() == 1)).then_some((name, rest))
}

struct Parser<'a> {
    resolver: &'a dyn Resolver,
    inputs: &'a [InputCell],
    place: usize,
}

impl Parser<'_> {
    fn typed(&self, text: &str) -> Value {
        typed(text.trim(), self.resolver.book().settings.dates)
    }

    /// A number, or a cell or a formula that gives one. The input's own cell stands for the value that the workbook has there.
    fn argument(&self, text: &str) -> RuleResult<Argument> {
        let text = text.trim();
        if let Value::Number(number) = self.typed(text) {
            return Ok(Argument::Number(number));
        }
        let cell = match self.resolver.cell(text) {
            Ok(cell) => cell,
            Err(_) if text.contains(['*', '/', '+', '-', '^', '(']) => return self.formula(text),
            Err(error) => return Err(format!("`{text}` is not a number, and {error}")),
        };
        match self.inputs.iter().position(|input| input.cell == cell) {
            Some(earlier) if earlier < self.place => Ok(Argument::Input(earlier)),
            Some(later) if later > self.place => {
                Err(format!("`{text}` is an input too, and must be given before this one"))
            }
            _ => {
                let value = self.resolver.constant(cell, self.inputs).map_err(|error| error.to_string())?;
                let label = || self.resolver.book().label(cell.area());
                let number = value.as_number().map(Argument::Number);
                number.ok_or_else(|| format!("`{text}` is not a number, and {} holds none", label()))
            }
        }
    }

    fn formula(&self, text: &str) -> RuleResult<Argument> {
        let others: Vec<InputCell> =
            (0..).zip(self.inputs).filter(|entry| entry.0 != self.place).map(|entry| entry.1.clone()).collect();
        let value = self.resolver.formula(text.trim_start_matches('='), &others).map_err(|error| error.to_string())?;
        value.as_number().map(Argument::Number).ok_or_else(|| format!("`{text}` does not give a number"))
    }

    fn constant(&self, text: &str) -> RuleResult<f64> {
        match self.argument(text)? {
            Argument::Number(number) => Ok(number),
            Argument::Input(_) => Err(format!("`{}` is an input, where only a constant will do", text.trim())),
        }
    }

    fn item(&self, text: &str) -> Packed {
        let value = if self.inputs[self.place].is_text { typed_as_text(text.trim()) } else { self.typed(text) };
        self.resolver.book().texts.pack(&value)
    }

    fn list(&self, rule: &str) -> RuleResult<Vec<Packed>> {
        let is_part_of_a_call = |item: &str| {
            let (word, rest) = item.split_at(item.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(item.len()));
            let is_named =
                names().any(|name| name.eq_ignore_ascii_case(word)) && rest.contains(|c: char| c.is_ascii_digit());
            let is_open = item.matches(['(', '[', '{']).count() > item.matches([')', ']', '}']).count();
            !item.starts_with('\'') && (is_open || is_named && self.inputs[self.place].own_value.is_number())
        };
        let is_no_list = rule.is_empty() || rule.contains([':', ';']) && !rule.contains(',') && !rule.starts_with('\'');
        if is_no_list || rule.split(',').map(str::trim).any(is_part_of_a_call) {
            return Err(ANY_RULE.into());
        }
        Ok(rule.split(',').map(|item| self.item(item)).collect())
    }

    fn grid(&self, rest: &str) -> RuleResult<Vec<Packed>> {
        let numbers = split_list(rest.strip_suffix(')').ok_or(GRID)?).into_iter().map(|text| self.constant(text));
        match numbers.collect::<RuleResult<Vec<_>>>()?[..] {
            [from, to, points] if (2.0..=MOST_POINTS).contains(&points) && points.fract() == 0.0 => {
                Ok(spaced(from, to, (to - from) / (points - 1.0), points))
            }
            _ => Err(GRID.into()),
        }
    }

    fn draw(&self, name: &str, rest: &str) -> RuleResult<Draw> {
        if name == "truncated" {
            return self.truncated(rest);
        }
        let Some(distribution) = distributions::ALL.iter().find(|known| known.name() == Some(name)) else {
            return Err(format!(
                "`{name}` is none of {}{}",
                names().collect::<Vec<_>>().join(", "),
                suggestion(name, names())
            ));
        };
        let fix = || format!("write {}", distribution.rule.unwrap_or_default());
        let arguments = split_list(rest.strip_suffix(')').ok_or_else(fix)?);
        let mixture = Mixture::own(random::place(self.inputs[self.place].cell, Draw::SITE));
        let mut draw =
            Draw { parameters: Parameters::new(distribution, Vec::new(), Vec::new()), mixture, choices: Vec::new() };
        match distribution.shape {
            DistributionFamily::Weighted => self.weighted(&mut draw, &arguments, fix)?,
            _ if arguments.len() != distribution.numbers => return Err(fix()),
            _ => {
                draw.parameters.numbers =
                    arguments.into_iter().map(|text| self.argument(text)).collect::<RuleResult<_>>()?
            }
        }
        if is_valid(&draw) { Ok(draw) } else { Err(fix()) }
    }

    fn weighted(&self, draw: &mut Draw, items: &[&str], fix: impl Fn() -> String) -> RuleResult<()> {
        let point = |item: &&str| {
            let (text, weight) = item.rsplit_once(':').ok_or_else(&fix)?;
            let value = match self.item(text) {
                value if value.is_text() && self.inputs[self.place].own_value.is_number() => {
                    self.constant(text)?.into()
                }
                value => value,
            };
            Ok((value, self.constant(weight)?))
        };
        let mut points = items.iter().map(point).collect::<RuleResult<Vec<(Packed, f64)>>>()?;
        let values: Vec<f64> = if points.iter().all(|point| point.0.is_number()) {
            points.sort_by(|a, b| a.0.number_or_nan().total_cmp(&b.0.number_or_nan()));
            points.iter().map(|point| point.0.number_or_nan()).collect()
        } else {
            draw.choices = points.iter().map(|point| point.0).collect();
            (0..points.len()).map(|place| place as f64).collect()
        };
        let weights = points.iter().map(|point| Argument::Number(point.1)).collect();
        draw.parameters.lists = vec![values.into_iter().map(Argument::Number).collect(), weights];
        Ok(())
    }

    fn truncated(&self, rest: &str) -> RuleResult<Draw> {
        let [inner, least, most] = split_list(rest.strip_suffix(')').ok_or(TRUNCATED)?)[..] else {
            return Err(TRUNCATED.into());
        };
        let (name, rest) =
            call(inner).filter(|(name, _)| !["grid", "truncated"].contains(&name.as_str())).ok_or(TRUNCATED)?;
        let mut draw = self.draw(&name, rest)?;
        let end = |text: &str| (!text.is_empty()).then(|| self.argument(text)).transpose();
        draw.parameters.bounds = [end(least)?, end(most)?];
        if !draw.choices.is_empty() {
            Err("only a distribution of numbers can be truncated".into())
        } else if is_valid(&draw) {
            Ok(draw)
        } else {
            Err(format!("{inner} has no chance, or next to none, of a value between those ends"))
        }
    }
}

/// Whether a draw's parameters are valid. If one is an input, that is known only in each scenario, where an invalid
/// draw gives `#VALUE!`.
fn is_valid(draw: &Draw) -> bool {
    let mut varies = false;
    let parameters = draw.parameters.map(|argument| match argument {
        Argument::Number(number) => number,
        Argument::Input(_) => {
            varies = true;
            0.0
        }
    });
    varies || Direct::run(None, |direct| draw.number(direct, &parameters)) != Err(ErrorKind::Value)
}

fn stepped(from: f64, to: f64, step: f64) -> RuleResult<Vec<Packed>> {
    // The allowance keeps the last point of 0..0.3:0.1, whose quotient falls just short of 3.
    let points = (((to - from) / step).abs() + 1e-7).floor() + 1.0;
    if step != 0.0 && points <= MOST_POINTS {
        Ok(spaced(from, to, step.copysign(to - from), points))
    } else {
        Err("the step is too small: a grid has at most 10,000,000 points".into())
    }
}

/// Rounds each point to the number that would be typed for it, so that a lookup of 0.3 finds it.
fn spaced(from: f64, to: f64, step: f64, points: f64) -> Vec<Packed> {
    let places = 14.0 - libm::log10(from.abs().max(to.abs()).max(f64::MIN_POSITIVE)).floor();
    let point = |index| round_any_places(from + f64::from(index) * step, places, Rounding::Nearest);
    (0..points as u32).map(|index| if index == 0 { from } else { point(index) }.into()).collect()
}
