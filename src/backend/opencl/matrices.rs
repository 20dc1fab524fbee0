//! MMULT and MINVERSE on a device that has fp64.

use super::device::{Device, Failure};
use super::pace::Work;
use super::runtime::{KernelArg, WorkGroup};

/// The work items that look for a pivot. The twin of `XL_PIVOT_ITEMS`.
const PIVOT_ITEMS: usize = 64;
/// What one term of a product costs, as [`Work::Totals`] counts. Reading its factors takes most of that.
const TERM: f64 = 0.5;

impl Device {
    /// The twin of [`product`](crate::ir::numeric::matrix::product).
    pub fn product(&self, left: &[f64], right: &[f64], inner: usize) -> Result<Vec<f64>, Failure> {
        let (width, program) = (right.len() / inner, self.embedded("matrix.cl")?);
        let len = left.len() / inner * width;
        let (left, right, out) = (self.upload(left)?, self.upload(right)?, self.buffer(len, 8)?);
        let per_launch = self.launch_len(Work::Totals, inner as f64 * TERM, len)?;
        for first in (0..len).step_by(per_launch) {
            let end = len.min(first + per_launch);
            let [inner, width, from, to] = [inner, width, first, end].map(|number| KernelArg::I32(number as i32));
            self.environment.launch(
                &program,
                "matrix_product",
                &[KernelArg::In(&left), KernelArg::In(&right), inner, width, from, to, KernelArg::Out(&out)],
                end - first,
                WorkGroup::Any,
            )?;
        }
        self.download(&out, len)
    }

    /// The twin of [`inverse`](crate::ir::numeric::matrix::inverse).
    pub fn inverse(&self, matrix: &[f64], size: usize) -> Result<Option<Vec<f64>>, Failure> {
        let (program, pivots) = (self.embedded("matrix.cl")?, self.buffer(size, 4)?);
        let (mut cells, mut next) = (self.upload(matrix)?, self.buffer(matrix.len(), 8)?);
        for step in 0..size {
            let (now, side, step) = (KernelArg::In(&cells), KernelArg::I32(size as i32), KernelArg::I32(step as i32));
            self.environment.launch(
                &program,
                "matrix_pivot",
                &[now, side, step, KernelArg::Out(&pivots)],
                PIVOT_ITEMS,
                WorkGroup::Single,
            )?;
            self.environment.launch(
                &program,
                "matrix_eliminate",
                &[now, side, step, KernelArg::In(&pivots), KernelArg::Out(&next)],
                matrix.len(),
                WorkGroup::Any,
            )?;
            std::mem::swap(&mut cells, &mut next);
        }
        let pivots = self.download::<i32>(&pivots, size)?;
        if pivots.iter().any(|pivot| !(-1..size as i32).contains(pivot)) {
            return Err(Failure::Impossible);
        }
        // A pivot of -1 says that the matrix is singular.
        let swaps: Option<Vec<usize>> = pivots.into_iter().map(|pivot| usize::try_from(pivot).ok()).collect();
        let Some(swaps) = swaps else { return Ok(None) };
        Ok(Some(crate::ir::numeric::matrix::unswapped(self.download(&cells, matrix.len())?, &swaps)))
    }
}
