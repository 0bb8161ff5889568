//! Hardware metrics: expression language, catalogs, pass planning and joining.
