//! The inputs, includes and segments that a formula's C function gathers while it is written.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::dialect::Dialect;
use crate::compile::plan::{Expression, Mixed, NodeId, Plan, PlanOp, RangeRef, Segment, is_compiled_in, size_of};
use crate::formula::RelRect;
use crate::functions::World;
use crate::workbook::address::Direction;
use crate::workbook::value::Packed;

/// A wider range, such as whole rows, is left to the CPU: most of what was sent would be blank.
const MAX_WIDTH: usize = 4096;

pub(super) fn area(cells: RangeRef) -> usize {
    size_of(cells).0 * size_of(cells).1
}

/// A parameter of a formula's function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormulaInput {
    /// The value of a node that is the same in every lane.
    Hoisted(NodeId),
    Constant(Packed),
    /// See [`PlanOp::Parameter`].
    Parameter(usize, RelRect),
    Cell(RangeRef),
    Range(RangeRef),
    /// The sorted index of a range's first line, as a range.
    Index(RangeRef, Direction),
    /// An aggregate of one range, which an embedded kernel works out first.
    Reduced(NodeId),
    /// A node that has no kernel form, which the CPU works out first.
    Host(NodeId),
}

impl FormulaInput {
    pub fn is_range(self) -> bool {
        matches!(self, Self::Range(_) | Self::Index(..))
    }
}

/// The state of writing one formula.
pub(super) struct FormulaWriter<'a> {
    pub world: World<'a>,
    pub plan: &'a Plan,
    pub dialect: Dialect,
    /// The direction of the lanes.
    pub direction: Direction,
    pub inputs: Vec<FormulaInput>,
    pub includes: BTreeSet<String>,
    /// The nodes whose variables the operator being written reads.
    pub named: Vec<NodeId>,
    /// The expression of each segment's function, with the inputs that are never numbers.
    pub segments: Vec<(Arc<Expression>, Mixed)>,
}

impl FormulaWriter<'_> {
    /// Adds a parameter unless it is there already, and gives its name.
    pub fn input(&mut self, input: FormulaInput) -> String {
        let index = self.inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        });
        format!("in{index}")
    }

    /// The name of the node's variable, an `xl_term`.
    pub fn node(&mut self, node: NodeId) -> String {
        self.named.push(node);
        format!("v{node}")
    }

    /// The node's value as a `val`. Without fp64, that is pending unless it is sure to have the CPU's bits.
    pub fn exact(&mut self, node: NodeId) -> String {
        format!("xl_exact({})", self.node(node))
    }

    /// A constant as an `xl_term`: a literal if it is compiled in, and otherwise a parameter.
    pub fn constant(&mut self, value: Packed) -> String {
        if is_compiled_in(value) {
            format!("xl_term_of({:#x}UL)", value.bits())
        } else {
            self.input(FormulaInput::Constant(value))
        }
    }

    /// The declaration of a segment's outputs, the name of its function, and the arguments.
    pub fn segment(&mut self, segment: &Segment) -> (String, String, String) {
        let is_text =
            |&(_, &node): &(usize, &NodeId)| matches!(self.plan.op(node), PlanOp::Const(value) if value.is_text());
        let texts = segment.inputs.iter().enumerate().filter(is_text).map(|(index, _)| Mixed::only(index));
        let key = (segment.expression.clone(), texts.fold(Mixed::NONE, Mixed::union));
        let index = self.segments.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.segments.push(key);
            self.segments.len() - 1
        });
        let names =
            |nodes: &[NodeId], sign: &str| nodes.iter().map(|node| format!("{sign}v{node}")).collect::<Vec<_>>();
        (
            format!("xl_term {};", names(&segment.outputs, "").join(", ")),
            format!("segment{index}"),
            [names(&segment.inputs, ""), names(&segment.outputs, "&")].concat().join(", "),
        )
    }

    pub fn include(&mut self, file: &str) {
        self.includes.insert(file.to_owned());
    }

    /// The name of the input for `cells`. `None` if they are too many to send.
    pub fn range(&mut self, cells: RangeRef) -> Option<String> {
        (size_of(cells).1 <= MAX_WIDTH && area(cells) < 1 << 30).then(|| self.input(FormulaInput::Range(cells)))
    }
}
