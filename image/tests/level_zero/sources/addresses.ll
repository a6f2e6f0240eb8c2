; Addresses in initialisers, and calls, that OpenCL C cannot express.

target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
target triple = "spir64-unknown-unknown"

%Row = type { i8, [3 x i32] }
%Tight = type <{ i8, ptr addrspace(4) }>

@rows = addrspace(1) global [4 x %Row] zeroinitializer
@0 = internal addrspace(1) global i16 1
@.str = private addrspace(1) constant [3 x i8] c"hi\00"
@elsewhere = external addrspace(1) global i32

@member = addrspace(1) constant ptr addrspace(1) getelementptr ([4 x %Row], ptr addrspace(1) @rows, i64 0, i64 2, i32 1, i64 1)
@before = addrspace(1) constant ptr addrspace(1) getelementptr (%Row, ptr addrspace(1) @rows, i32 -1)
@number = addrspace(1) constant i64 add (i64 ptrtoint (ptr addrspace(1) @rows to i64), i64 5)
@tight = addrspace(1) constant %Tight <{ i8 1, ptr addrspace(4) addrspacecast (ptr addrspace(1) @rows to ptr addrspace(4)) }>
@foreign = addrspace(1) constant [2 x ptr addrspace(1)] [ptr addrspace(1) @.str, ptr addrspace(1) @elsewhere]
@table = addrspace(1) constant [2 x ptr] [ptr null, ptr @bump]

declare spir_func void @imported()

define spir_func void @bump() {
  store i16 2, ptr addrspace(1) @0
  ret void
}

define spir_kernel void @calls_a_pointer(i64 %address) {
  %function = inttoptr i64 %address to ptr
  call spir_func void %function()
  ret void
}

define spir_kernel void @calls_an_import() {
  call spir_func void @imported()
  ret void
}

define spir_kernel void @reads_a_constant() {
  %address = load ptr addrspace(1), ptr addrspace(1) @member
  store i32 1, ptr addrspace(1) %address
  ret void
}
