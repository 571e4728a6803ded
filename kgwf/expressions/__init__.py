"""Guards and computed values."""

from kgwf.expressions.parser import FUNCTIONS
from kgwf.expressions.sparql import SparqlExpression, compile_expression

__all__ = ["FUNCTIONS", "SparqlExpression", "compile_expression"]
