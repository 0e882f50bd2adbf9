"""The element types, under each of their names. src/tensor/dtype.hpp has their values."""

from typing import NamedTuple


class DType(NamedTuple):
    name: str  # as case files spell it
    array_name: str  # in NumPy, ml_dtypes and JAX, and in PyTorch unless it is packed
    safetensors_name: str  # empty where that format has none
    code: int  # DLPack's
    bits: int

    @property
    def is_floating(self) -> bool:
        """Real or complex."""
        return "float" in self.array_name or self.is_complex

    @property
    def is_complex(self) -> bool:
        return "complex" in self.array_name

    @property
    def is_packed(self) -> bool:
        return self.bits < 8

    @property
    def size(self) -> int:
        """In bytes, where each element has its own."""
        return self.bytes_for(1)

    def bytes_for(self, count: int) -> int:
        return (count * self.bits + 7) // 8


DTYPES = (
    DType("f64", "float64", "F64", 2, 64),
    DType("f32", "float32", "F32", 2, 32),
    DType("f16", "float16", "F16", 2, 16),
    DType("bf16", "bfloat16", "BF16", 4, 16),
    DType("f8e4m3", "float8_e4m3fn", "F8_E4M3", 10, 8),
    DType("f8e5m2", "float8_e5m2", "F8_E5M2", 12, 8),
    DType("f8e4m3fnuz", "float8_e4m3fnuz", "F8_E4M3FNUZ", 11, 8),
    DType("f8e5m2fnuz", "float8_e5m2fnuz", "F8_E5M2FNUZ", 13, 8),
    DType("f8e8m0", "float8_e8m0fnu", "F8_E8M0", 14, 8),
    DType("f6e2m3", "float6_e2m3fn", "F6_E2M3", 15, 6),
    DType("f6e3m2", "float6_e3m2fn", "F6_E3M2", 16, 6),
    DType("f4e2m1", "float4_e2m1fn", "F4", 17, 4),
    DType("i64", "int64", "I64", 0, 64),
    DType("i32", "int32", "I32", 0, 32),
    DType("i16", "int16", "I16", 0, 16),
    DType("i8", "int8", "I8", 0, 8),
    DType("i4", "int4", "", 0, 4),
    DType("u64", "uint64", "U64", 1, 64),
    DType("u32", "uint32", "U32", 1, 32),
    DType("u16", "uint16", "U16", 1, 16),
    DType("u8", "uint8", "U8", 1, 8),
    DType("u4", "uint4", "", 1, 4),
    DType("bool", "bool", "BOOL", 6, 8),
    DType("c64", "complex64", "C64", 5, 64),
    DType("c128", "complex128", "", 5, 128),
)
BY_CODE_AND_BITS = {(dtype.code, dtype.bits): dtype for dtype in DTYPES}
BY_ARRAY_NAME = {dtype.array_name: dtype for dtype in DTYPES}
BYTE = BY_ARRAY_NAME["uint8"]
# PyTorch code works on the bits of these, so they cannot be handed to it as f64.
HELD_AS_BYTES = ("float4_e2m1fn_x2", "float8_e8m0fnu")


def array_name_of(dtype: object) -> str:
    """The plain name of any framework's dtype object."""
    return str(dtype).rpartition(".")[2]
