//! One segment of a group's plan as C functions from terms to terms. See `term.cl` in `kernels`.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::printer::{CPrinter, lowered};
use crate::backend::opencl::codegen::dialect::Dialect;
use crate::compile::lower::lower_expression;
use crate::compile::passes::optimise;
use crate::compile::plan::{Expression, Mixed};

/// The placeholder for the function's name in a cached text.
const NAME: &str = "XL_SEGMENT";
const MAX_CACHED: usize = 256;

type SegmentKey = (Arc<Expression>, Mixed, Dialect);

/// Every calculation writes its kernels again, since their text is the key to their programs. Without this cache,
/// lowering their segments would take longer than launching them.
static CACHE: Mutex<VecDeque<(SegmentKey, Arc<str>)>> = Mutex::new(VecDeque::new());

/// Two functions, which take the expression's inputs and then a pointer for each result. `name` takes any values.
/// `name_try` does not branch on their types, and returns nonzero if its results must be discarded. It needs every
/// input to be a number, except those that are `always_mixed`.
pub fn segment(name: &str, expression: &Arc<Expression>, always_mixed: Mixed, dialect: Dialect) -> String {
    let key = (expression.clone(), always_mixed, dialect);
    let cached = CACHE.lock().iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone());
    let text = cached.unwrap_or_else(|| {
        let text: Arc<str> = functions(expression, always_mixed, dialect).into();
        let mut cached = CACHE.lock();
        cached.truncate(MAX_CACHED);
        cached.push_front((key, text.clone()));
        text
    });
    text.replace(NAME, name)
}

fn functions(expression: &Expression, always_mixed: Mixed, dialect: Dialect) -> String {
    let (inputs, results) = (0..expression.inputs, 0..expression.results.len());
    let list = |input: &str, result: &str| {
        let inputs = inputs.clone().map(|index| format!("{input}p{index}"));
        inputs.chain(results.clone().map(|index| format!("{result}r{index}"))).collect::<Vec<_>>().join(", ")
    };
    let (parameters, args) = (list("xl_term ", "xl_term *"), list("", ""));
    let mut printer = CPrinter::new(dialect, &format!("{NAME}_routine"), None);
    // On balls, the two variants in one function come to tens of thousands of machine instructions, and NVIDIA's driver
    // 580 has built such a function into code that crashes. So the rarer one stays a call.
    let rare = if dialect.is_narrow() { "XL_NOINLINE " } else { "" };
    let variants = [("", "numbers", always_mixed), (rare, "mixed", Mixed::ALL)].map(|(attribute, variant, mixed)| {
        let program = optimise(&lower_expression(expression, mixed));
        let (body, values, _) = printer.body(&lowered(&program, dialect), false);
        let stores: String = values.iter().zip(0..).map(|(value, index)| format!("    *r{index} = {value};\n")).collect();
        format!("{attribute}int {NAME}_{variant}({parameters}) {{\n    int overflowed = 0;\n{body}{stores}    return overflowed;\n}}\n\n")
    });
    let tests = inputs
        .clone()
        .filter(|&index| !always_mixed.has(index))
        .map(|index| format!("xl_is_number(xl_tags(p{index}))"));
    let are_numbers = tests.reduce(|all, test| format!("{all} & {test}")).unwrap_or_else(|| "true".into());
    let left: String = results.clone().map(|index| format!("*r{index} = ")).collect();
    format!(
        "{}{}\
         int {NAME}_try({parameters}) {{\n    return !({are_numbers}) | {NAME}_numbers({args});\n}}\n\n\
         void {NAME}({parameters}) {{\n    \
         if (({are_numbers}) ? {NAME}_numbers({args}) : {NAME}_mixed({args})) {left}xl_term_of(XL_PENDING);\n}}\n\n",
        printer.functions(),
        variants.concat(),
    )
}
