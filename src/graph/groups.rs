//! Finds the rectangles that share a formula.

use std::ops::Index;
use std::sync::Arc;

use crate::bind::{Bindings, FormulaPrecedents};
use crate::formula::RelRect;
use crate::workbook::address::{Area, Rect, SheetId};
use crate::workbook::{Block, BlockKind, Book, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub(super) u32);

impl GroupId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A rectangle of cells with the same formula, or one block.
#[derive(Debug)]
pub struct Group {
    pub area: Area,
    pub source: Source,
    pub precedents: Arc<FormulaPrecedents>,
}

impl Group {
    /// The cells from which its references are measured: all of them, or a block's first.
    fn anchors(&self) -> Rect {
        match self.source {
            Source::Formula(_) => self.area.rect,
            Source::Block(_) => Rect::cell(self.area.rect.first()),
        }
    }

    /// Each reference, with all the cells that it names from anywhere in the group.
    pub fn reads(&self) -> impl Iterator<Item = (RelRect, Area)> {
        let reach = |&(sheet, reference): &(SheetId, RelRect)| {
            (reference, reference.reach(self.anchors()).unwrap_or(Rect::SHEET).on(sheet))
        };
        self.precedents.refs.iter().map(reach)
    }

    /// The cells of the group for which `reference` touches `read`, and perhaps more.
    pub fn readers(&self, reference: RelRect, read: Rect) -> Option<Rect> {
        match self.source {
            Source::Formula(_) if reference.reach(self.area.rect).is_some() => {
                reference.touching(read)?.intersect(self.area.rect)
            }
            _ => Some(self.area.rect),
        }
    }
}

pub(super) struct FormulaGroups {
    pub all: Vec<Group>,
    /// By sheet and the place of a column, the group of each run of `SheetColumn::sources`.
    owners: Vec<Vec<Vec<GroupId>>>,
}

impl FormulaGroups {
    pub fn new(book: &Book, bindings: &Bindings) -> Self {
        let mut all: Vec<Group> = Vec::new();
        let mut owners = Vec::new();
        for (sheet_id, sheet) in (0..).map(SheetId).zip(&book.sheets) {
            let mut columns: Vec<Vec<GroupId>> = Vec::new();
            for (col, column) in sheet.columns_of(Rect::SHEET) {
                let mut on_the_left = columns.last().map_or(&[][..], Vec::as_slice).iter().copied().peekable();
                let mut ids = Vec::with_capacity(column.sources.all().len());
                for run in column.sources.all() {
                    while on_the_left.next_if(|id| all[id.0 as usize].area.rect.top < run.top).is_some() {}
                    let continues = |id: &GroupId| {
                        let group = &all[id.0 as usize];
                        (group.area.rect.top, group.area.rect.bottom, group.source) == (run.top, run.bottom, run.value)
                            && group.area.rect.right.0 + 1 == col.0
                    };
                    let id = on_the_left.next_if(continues).unwrap_or_else(|| {
                        let area = Rect { top: run.top, bottom: run.bottom, left: col, right: col }.on(sheet_id);
                        all.push(Group { area, source: run.value, precedents: precedents(book, bindings, run.value) });
                        GroupId(all.len() as u32 - 1)
                    });
                    all[id.0 as usize].area.rect.right = col;
                    ids.push(id);
                }
                columns.push(ids);
            }
            owners.push(columns);
        }
        Self { all, owners }
    }

    /// The group that a node of the dependency graph stands for. The later nodes stand for several.
    pub fn id(&self, node: u32) -> Option<GroupId> {
        ((node as usize) < self.all.len()).then_some(GroupId(node))
    }

    pub fn of_column(&self, sheet: SheetId, place: usize) -> &[GroupId] {
        &self.owners[sheet.index()][place]
    }

    /// The groups that touch `area`, once for each column in which they do.
    pub fn within(&self, book: &Book, area: Area) -> impl Iterator<Item = GroupId> {
        let columns = &book.sheet(area.sheet).columns;
        columns.places(area.rect).flat_map(move |place| {
            let runs = columns.all()[place].1.sources.indexes(area.rect.top, area.rect.bottom);
            self.of_column(area.sheet, place)[runs].iter().copied()
        })
    }
}

impl Index<GroupId> for FormulaGroups {
    type Output = Group;

    fn index(&self, id: GroupId) -> &Group {
        &self.all[id.0 as usize]
    }
}

fn precedents(book: &Book, bindings: &Bindings, source: Source) -> Arc<FormulaPrecedents> {
    let table = match (book.formula_of(source), source) {
        (Some(formula), _) => return bindings.get(book, formula).precedents.clone(),
        (None, Source::Block(id)) => book.block(id).filter(|block| matches!(block.kind, BlockKind::DataTable { .. })),
        (None, Source::Formula(_)) => None,
    };
    let edges = table.and_then(|table| Some((table.area.sheet, Block::margins(table)?)));
    let refs = edges.iter().flat_map(|(sheet, margins)| margins.map(|rect| (*sheet, RelRect::fixed(rect))));
    Arc::new(FormulaPrecedents { refs: refs.collect(), ..FormulaPrecedents::default() })
}
