"""The element types, under each of their names."""

from typing import NamedTuple


class DType(NamedTuple):
    name: str  # as case files spell it
    array_name: str  # in NumPy, ml_dtypes, JAX and PyTorch
    safetensors_name: str
    code: int  # DLPack's
    size: int

    @property
    def is_floating(self) -> bool:
        return "float" in self.array_name


DTYPES = (
    DType("f64", "float64", "F64", 2, 8),
    DType("f32", "float32", "F32", 2, 4),
    DType("f16", "float16", "F16", 2, 2),
    DType("bf16", "bfloat16", "BF16", 4, 2),
    DType("f8e4m3", "float8_e4m3fn", "F8_E4M3", 10, 1),
    DType("f8e5m2", "float8_e5m2", "F8_E5M2", 12, 1),
    DType("i64", "int64", "I64", 0, 8),
    DType("i32", "int32", "I32", 0, 4),
    DType("i8", "int8", "I8", 0, 1),
    DType("u8", "uint8", "U8", 1, 1),
    DType("bool", "bool", "BOOL", 6, 1),
)
BY_CODE_AND_BITS = {(dtype.code, dtype.size * 8): dtype for dtype in DTYPES}
BY_ARRAY_NAME = {dtype.array_name: dtype for dtype in DTYPES}


def array_name_of(dtype: object) -> str:
    """The plain name of any framework's dtype object."""
    return str(dtype).rpartition(".")[2]
