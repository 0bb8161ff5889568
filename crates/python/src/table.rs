//! A table that other libraries read through Arrow's C stream interface.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub type Batches = Arc<dyn Fn(usize) -> Result<RecordBatch, ArrowError> + Send + Sync>;

/// Give it to pandas, Polars, DuckDB or pyarrow, as often as you like.
#[pyclass(frozen, module = "warpwave")]
pub struct Table {
    pub schema: SchemaRef,
    pub row_count: usize,
    pub batch_count: usize,
    pub batches: Batches,
    /// What the command prints beside the rows.
    #[pyo3(get)]
    pub notes: Vec<String>,
}

#[pymethods]
impl Table {
    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn __len__(&self) -> usize {
        self.row_count
    }

    fn __repr__(&self) -> String {
        format!("<warpwave.Table of {} rows: {}>", self.row_count, self.column_names().join(", "))
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        python: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep its own types.
        drop(requested_schema);
        let batches = self.batches.clone();
        let batches = (0..self.batch_count).map(move |batch| batches(batch));
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        let stream = FFI_ArrowArrayStream::new(Box::new(reader));
        PyCapsule::new_with_value(python, stream, c"arrow_array_stream")
    }
}
