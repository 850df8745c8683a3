# Faults of ExecuTorch's Vulkan runtime, each seen in a real run. docs/vulkan.md describes the fields.

measured: [1.4.1]

# The partitioner says that these cannot resize. They did, apart from the faults below.
resizes:
  - aten.arange.start_step
  - aten.expand_copy.default
  - aten.flip.default
  - aten.full.default
  - aten.full_like.default
  - aten.native_group_norm.default
  - aten.repeat.default
  - aten.upsample_bilinear2d.vec
  - aten.upsample_nearest2d.vec

faults:
  # Operators and shaders that the runtime lacks

  comparison-with-a-number:
    operators: [aten.ge.Scalar, aten.gt.Scalar, aten.le.Scalar, aten.lt.Scalar, aten.ne.Scalar]
    effect: aborts
    cause: the partitioner takes this comparison, and the runtime has no such operator
    advice: Compare with a tensor, as in `x > torch.zeros_like(x)`. For PReLU, write `x.relu() - w * (-x).relu()`.
    seen: [1.4.1]
  logical-not:
    operators: [aten.logical_not.default]
    effect: aborts
    cause: the partitioner takes this operator, and the runtime does not have it
    advice: Write `~mask`.
    seen: [1.4.1]
  unfused-quantisation:
    operators:
      - quantized_decomposed.dequantize_per_channel.default
      - quantized_decomposed.choose_qparams.tensor
      - quantized_decomposed.quantize_per_tensor.tensor
      - quantized_decomposed.dequantize_per_tensor.tensor
      - torchao.dequantize_affine.default
      - torchao.quantize_affine.default
    effect: aborts
    cause: no fusion took this step of quantisation, and the runtime has no operator for it alone
    advice: Quantise only the weights, or leave this layer in float.
    seen: [1.4.1]
  integer-equality:
    operators: [aten.eq.Tensor]
    when: x.dtype == "int32"
    effect: aborts
    cause: the runtime looks for its integer shader under another name
    advice: Write `(a >= b) & (a <= b)`.
    seen: [1.4.1]
    upstream: 22505
  index-into-integers:
    operators: [aten.index.Tensor]
    when: x.dtype == "int32"
    effect: aborts
    cause: the runtime has no shader that indexes an integer tensor
    advice: Use `index_select`.
    seen: [1.4.1]
  cast-to-bool:
    operators: [dim_order_ops._to_dim_order_copy.default, aten._to_copy.default]
    when: out.dtype == "bool" != x.dtype
    effect: aborts
    cause: the runtime has no shader that casts to bool
    advice: Write `~(x == 0)`, or pass the mask as a bool tensor.
    seen: [1.4.1]
    upstream: 22320

  # What crosses the delegate's border

  size-at-the-border:
    operators: [input, output]
    when: symbolic(out)
    effect: aborts
    cause: the runtime passes only tensors, and a dynamic size enters or leaves this delegate
    advice: Write `-1` for the size where you can, as in `x.view(-1, 8)`, or make it static.
    seen: [1.4.1]
  int64:
    operators: [input, output, et_vk.prepack.default]
    when: tensors and out.dtype == "int64"
    effect: aborts
    cause: the runtime has no shaders for int64
    advice: Leave `downcast_64_bit` on.
    seen: [1.4.1]
  channels-last:
    operators: [input, output]
    when: tensors and not out.is_contiguous
    effect: wrong
    cause: the runtime reads and writes every tensor as if it were contiguous
    advice: Export with contiguous inputs, and without `torch.channels_last`.
    seen: [1.4.1]
  constant-view:
    operators: [any]
    when: any(one.is_constant and one.values.is_contiguous() and one.values.storage_offset() for one in tensors)
    effect: wrong
    cause: a weight that is a slice of another tensor is read from the start of that tensor
    advice: Call `.clone()` on the weight.
    seen: [1.4.1]
  constant-result:
    operators: [output]
    when: constant(out)
    effect: wrong
    cause: the runtime does not write a result that is a constant
    advice: Do not return a weight, or a copy of one.
    seen: [1.4.1]
  rank-9:
    operators: [any]
    when: any(one.rank > 8 for one in tensors)
    effect: aborts
    cause: the runtime holds tensors of rank 8 or less
    advice: Merge or drop dimensions.
    seen: [1.4.1]
  rank-5:
    operators: [et_vk.prepack.default, aten.bitwise_not.default]
    when: out.rank > 4
    effect: aborts
    cause: the runtime has this only for tensors of rank 4 or less
    advice: Keep the tensor at rank 4 or less, and reshape it afterwards.
    seen: [1.4.1]

  # Convolutions

  convolution-short-list:
    operators: &convolutions [aten.convolution.default, et_vk.conv_with_clamp.default]
    when: x.rank == 4 and min(len(stride), len(padding), len(dilation)) < 2
    effect: aborts
    cause: the runtime needs two numbers each for the stride, padding and dilation
    advice: Give pairs, as in `padding=(0, 0)` for `"valid"`.
    seen: [1.4.1]
  convolution-computed-weight:
    operators: *convolutions
    when: not constant(weight) or not (bias is None or constant(bias))
    effect: aborts
    cause: the runtime needs a constant weight and bias
    advice: Compute the weight before export. For weight norm, call `remove_parametrizations`.
    seen: [1.4.1]
  convolution-float-groups:
    operators: *convolutions
    when: isinstance(groups, float)
    effect: aborts
    cause: "`groups` is serialised as a float, because an earlier call has an equal float argument"
    advice: Write the earlier number as an integer, as in `clamp(0, 1)`.
    seen: [1.4.1]
  depthwise-padded:
    operators: *convolutions
    when: >
      x.rank == 4 and not transposed and weight.dims[:2] == [groups, 1]
      and weight.dims[2:] not in ([3, 3], [5, 5]) and min(weight.dims[2:]) > 1 and stride == dilation
      and (out.size(WIDTH) - 1) * stride[-1] - padding[-1] + (weight.size(WIDTH) - 1) * dilation[-1] >= x.size(WIDTH)
    effect: wrong
    cause: at the right edge, a padded depthwise kernel other than 3x3 or 5x5 takes the wrong weights
    advice: Pad with `F.pad` first, and give the convolution no padding.
    seen: [1.4.1]
  depthwise-strided:
    operators: *convolutions
    when: >
      x.rank == 4 and not transposed and weight.dims[:2] == [groups, 1] and weight.dims[2:] not in ([3, 3],
      [5, 5]) and stride != dilation
    effect: aborts
    cause: the runtime has a strided or dilated depthwise shader only for 3x3 and 5x5 kernels
    advice: Convolve with a stride of 1, and slice the result.
    seen: [1.4.1]
  grouped-pointwise:
    operators: *convolutions
    when: >
      x.rank == 4 and not transposed and groups > 1 and weight.dims[2:] == [1, 1] and weight.dims[:2] != [groups, 1]
    effect: wrong
    cause: the shader for a 1x1 kernel ignores `groups`
    advice: Use one convolution for each group, and concatenate.
    seen: [1.4.1]
  narrow-groups:
    operators: *convolutions
    when: >
      x.rank == 4 and not transposed and groups > 1 and weight.dims[2:] != [1, 1] and weight.dims[:2] != [groups, 1]
      and (weight.dims[1] % 4 or weight.dims[0] // groups % 4)
    effect: wrong
    cause: the shader needs each group's input and output channels in multiples of 4
    advice: Use multiples of 4, or one convolution for each group.
    seen: [1.4.1]
  transposed-groups:
    operators: *convolutions
    when: transposed and groups > 1
    effect: wrong
    cause: the shader for a transposed convolution ignores `groups`
    advice: Use one convolution for each group, and concatenate.
    seen: [1.4.1]
  transposed-dilation:
    operators: *convolutions
    when: transposed and max(dilation) > 1
    effect: aborts
    cause: the runtime has no dilated transposed convolution
    advice: Use a larger kernel with zeros in the gaps.
    seen: [1.4.1]
  pointwise-1d-groups:
    operators: *convolutions
    when: x.rank == 3 and weight.dims[2] == 1 and groups > 1
    effect: aborts
    cause: the runtime has no grouped 1-D convolution with a kernel of 1
    advice: Use one convolution for each group, and concatenate.
    seen: [1.4.1]
  pointwise-1d-stride:
    operators: *convolutions
    when: x.rank == 3 and weight.dims[2] == 1 and (stride != [1] or padding != [0])
    effect: wrong
    cause: the shader for a 1-D kernel of 1 ignores stride and padding
    advice: Slice or pad first, as in `conv(x[..., ::2])`.
    seen: [1.4.1]

  # Pooling and resampling

  pool-short-list:
    operators: [aten.avg_pool2d.default, aten.max_pool2d.default, aten.max_pool2d_with_indices.default]
    when: any(len(given) < 2 for name, given in arguments.items() if isinstance(given, list) and name != "out")
    effect: aborts
    cause: the runtime needs two numbers each for the kernel, stride, padding and dilation
    advice: Give the stride, as in `F.max_pool2d(x, 2, 2)`.
    seen: [1.4.1]
  pool-float-divisor:
    operators: [aten.avg_pool2d.default]
    when: isinstance(divisor_override, float)
    effect: wrong
    cause: "`divisor_override` is serialised as a float, because an earlier call has an equal float argument"
    advice: Write the earlier number as an integer.
    seen: [1.4.1]
  pool-negative-divisor:
    operators: [aten.avg_pool2d.default]
    when: (divisor_override or 0) < 0
    effect: wrong
    cause: the shader ignores a negative `divisor_override`
    advice: Negate the result.
    seen: [1.4.1]
  upsample-to-one-pixel:
    operators: [aten.upsample_bilinear2d.vec]
    when: align_corners and 1 in out.dims[2:]
    effect: wrong
    cause: with `align_corners`, the runtime divides by the output's size less 1
    advice: Slice out the first row or column.
    seen: [1.4.1]
  nearest-uneven:
    operators: [aten.upsample_nearest2d.vec]
    when: >
      any((((at + 0.5) * ratio - 0.5).round().clamp(0, old - 1) != (at * ratio).floor()).any()
      for old, new in zip(x.dims[2:], out.dims[2:]) for at, ratio in [(torch.arange(new), old / new)])
    effect: wrong
    cause: the shader takes the pixel nearest to each centre, and at this ratio torch takes others
    advice: Use a whole factor or bilinear mode. To shrink, slice, as in `x[..., ::2, ::2]`.
    seen: [1.4.1]
  upsample-fractional-size:
    operators: &upsamplings [aten.upsample_nearest2d.vec, aten.upsample_bilinear2d.vec]
    when: scale_factors and any(size * factor % 1 for size, factor in zip(x.dims[2:], scale_factors))
    effect: aborts
    cause: the runtime needs the size times `scale_factor` to be a whole number
    advice: Give `size` in place of `scale_factor`.
    seen: [1.4.1]

  # Normalisation

  batch-norm-rank:
    operators: &batch_norm [aten._native_batch_norm_legit_no_training.default]
    when: x.rank != 4
    effect: aborts
    cause: the runtime has batch norm only for tensors of rank 4
    advice: Put it directly after a convolution or linear layer, which absorbs it, or use `BatchNorm2d`.
    seen: [1.4.1]
    upstream: 22509
  norm-without-weights:
    operators:
      - aten._native_batch_norm_legit_no_training.default
      - aten.native_group_norm.default
      - aten.native_layer_norm.default
    when: not (constant(weight) and constant(bias))
    effect: aborts
    cause: the runtime needs a constant weight and a constant bias
    advice: Give the layer both, even if they are ones and zeros. Apply computed ones after it.
    seen: [1.4.1]
  rms-norm-computed-weight:
    operators: [et_vk.rms_norm.default]
    when: not constant(weight)
    effect: aborts
    cause: the runtime needs a constant weight
    advice: Compute the weight, such as `1 + weight`, before export.
    seen: [1.4.1]
  rms-norm-broadcast-weight:
    operators: [et_vk.rms_norm.default]
    when: constant(weight) and not x.size(WIDTH) == weight.size(WIDTH) == math.prod(weight.dims)
    effect: wrong
    cause: the product after a normalisation becomes its weight, which the shader does not broadcast
    advice: Give one weight for each element of the last dimension.
    seen: [1.4.1]
  layer-norm-dimensions:
    operators: [aten.native_layer_norm.default]
    when: len(normalized_shape) > 1
    effect: aborts
    cause: the runtime normalises over the last dimension only
    advice: Flatten the normalised dimensions into one.
    seen: [1.4.1]
  group-norm-far-from-zero:
    operators: [aten.native_group_norm.default]
    when: >
      x.rank == 4 and any((one.mean(-1) ** 2 > 2e5 * (one.var(-1, correction=0) + eps)).any()
      for one in [x.values.float().reshape(len(x.values), int(group), -1)])
    effect: wrong
    cause: the shader's variance is lost to rounding when the mean is hundreds of times the spread
    advice: Subtract the offset first.
    seen: [1.4.1]
  group-norm-rank:
    operators: [aten.native_group_norm.default]
    when: x.rank != 4
    effect: wrong
    cause: the shader takes the channels of a tensor of rank 4
    advice: Reshape to rank 4 around it, as in `norm(x[..., None])[..., 0]`.
    seen: [1.4.1]

  # Reductions

  reduce-dimension-list:
    operators: &reductions [aten.amax.default, aten.amin.default, aten.mean.dim, aten.sum.dim_IntList]
    when: dim == [] or (dim is None and x.rank != 1)
    effect: aborts
    cause: the runtime needs one or two named dimensions
    advice: Flatten, and name the dimension, as in `x.flatten().sum(0)`.
    seen: [1.4.1]
  reduce-a-scalar:
    operators: [aten.sum.dim_IntList, aten._softmax.default]
    when: x.rank == 0
    effect: aborts
    cause: the runtime divides by the rank, which is 0
    advice: Keep a dimension of size 1.
    seen: [1.4.1]
  reduce-batch:
    operators: *reductions
    when: dim and x.rank == 4 and BATCH in map(x.axis, dim)
    effect: aborts
    cause: the runtime cannot reduce the first of four dimensions
    advice: Permute that dimension to the end first.
    seen: [1.4.1]
  reduce-channels-of-a-batch:
    operators: *reductions
    when: dim and x.rank == 4 and x.dims[0] > 1 and CHANNELS in map(x.axis, dim)
    effect: aborts
    cause: the runtime cannot reduce the second of four dimensions when the first is over 1
    advice: Permute that dimension to the end first.
    seen: [1.4.1]
  argmax-not-last:
    operators: [aten.argmax.default, aten.argmin.default]
    when: not x.is_buffer or x.axis(dim or 0) != WIDTH
    effect: aborts
    cause: the runtime has it only for the last dimension, in a buffer
    advice: Name the last dimension, and leave out `keepdim`.
    seen: [1.4.1]
  softmax-far-below-zero:
    operators: [aten._softmax.default, aten._log_softmax.default]
    when: >
      x.rank and not x.is_buffer and x.axis(dim) != x.packed and x.size(dim) < 4
      and ((x.values.amax(int(dim)) < -86) & out.values.isfinite().all(int(dim))).any()
    effect: wrong
    cause: over fewer than 4 elements, the shader's maximum is at least 0, so very low values underflow
    advice: Subtract the maximum first.
    seen: [1.4.1]
  softmax-batch:
    operators: [aten._softmax.default, aten._log_softmax.default]
    when: x.rank == 4 and (x.axis(dim) == BATCH or (x.axis(dim) == CHANNELS and x.dims[0] > 1))
    effect: aborts
    cause: of four dimensions, the runtime cannot take the first, or the second when the first is over 1
    advice: Permute that dimension to the end first.
    seen: [1.4.1]

  # Arithmetic

  truncating-division:
    operators: [aten.div.Tensor_mode]
    when: >
      x.dtype != "int32" and rounding_mode == "trunc"
      and (out.values != torch.div(x.values, other.values, rounding_mode="floor")).any()
    effect: wrong
    cause: the shader rounds down, whatever `rounding_mode` says
    advice: Write `(a / b).trunc()`.
    seen: [1.4.1]
  division-without-mode:
    operators: [aten.div.Tensor_mode]
    when: rounding_mode is None
    effect: aborts
    cause: the runtime cannot read `rounding_mode=None`
    advice: Write `a / b`.
    seen: [1.4.1]
  integer-floor-division:
    operators: [aten.div.Tensor_mode]
    when: >
      x.dtype == "int32" and rounding_mode == "floor"
      and (out.values != torch.div(x.values, other.values, rounding_mode="trunc")).any()
    effect: wrong
    cause: the shader rounds a negative quotient of integers towards zero
    advice: Divide floats.
    seen: [1.4.1]
  power-of-a-negative:
    operators: [aten.pow.Tensor_Tensor]
    when: ((x.values < 0) & out.values.isfinite()).any()
    effect: wrong
    cause: the shader's power is undefined for a negative base
    advice: Give the exponent as a number, or multiply.
    seen: [1.4.1]
  integer-power:
    operators: [aten.pow.Tensor_Tensor]
    when: x.dtype == "int32" and ((x.values & (x.values - 1) != 0) & (exponent.values > 1)).any()
    effect: wrong
    cause: the shader truncates an approximate power, so 5 ** 2 can be 24
    advice: Multiply, or round a power of floats.
    seen: [1.4.1]
  power-without-a-value:
    operators: [aten.pow.Tensor_Scalar]
    when: (x.values.isfinite() & ~out.values.isfinite() & (x.values <= 0)).any()
    effect: wrong
    cause: the shader gives a finite number where torch gives NaN or infinity
    advice: Keep the base positive.
    seen: [1.4.1]
  two-scalars:
    operators: &arithmetic
      - aten.add.Tensor
      - aten.sub.Tensor
      - aten.mul.Tensor
      - aten.div.Tensor
      - aten.div.Tensor_mode
      - aten.pow.Tensor_Tensor
      - aten.minimum.default
      - aten.eq.Tensor
      - aten.ge.Tensor
      - aten.gt.Tensor
      - aten.le.Tensor
      - aten.lt.Tensor
      - aten.bitwise_and.Tensor
      - aten.bitwise_or.Tensor
      - aten.logical_and.default
      - aten.logical_or.default
    when: out.rank == 0
    effect: aborts
    cause: the runtime cannot broadcast two tensors of rank 0
    advice: Keep a dimension of size 1, as with `keepdim=True`.
    seen: [1.4.1]
  empty-tensor:
    operators: *arithmetic
    when: 0 in out.dims
    effect: aborts
    cause: the runtime cannot broadcast a tensor with no elements
    advice: Leave out the empty tensor.
    seen: [1.4.1]
  nearly-equal:
    operators: [aten.eq.Tensor]
    when: x.dtype != "int32" and (((x.values - other.values).abs() < 1e-5) & ~out.values).any()
    effect: wrong
    cause: the shader takes floats within 0.00001 of each other as equal
    advice: Write `(a >= b) & (a <= b)`.
    seen: [1.4.1]
  large-integer-fill:
    operators: [aten.full.default, aten.full_like.default]
    when: out.dtype == "int32" and int(torch.tensor(float(fill_value))) != fill_value
    effect: wrong
    cause: the runtime passes the number through a float, which rounds it
    advice: Keep the number in a buffer.
    seen: [1.4.1]
  large-integer-sum:
    operators: [aten.add.Tensor, aten.sub.Tensor, aten.arange.start_step]
    when: >
      out.dtype == "int32" and ("step" in arguments or not out.is_buffer)
      and any((one.values.float().long() != one.values).any() for one in tensors)
    effect: wrong
    cause: the shader computes in float32, which rounds integers over 2 ** 24
    advice: Keep the operator on the CPU, with the option `operator_blocklist`.
    seen: [1.4.1]
  implicit-cast:
    operators: [aten.cat.default, aten.clamp.default, aten.sum.dim_IntList]
    when: any(one.dtype != out.dtype and (out.is_buffer or one.dtype == "int32") for one in tensors)
    effect: wrong
    cause: the shader reads its input as if it had the result's dtype
    advice: Cast first, as in `x.float()`.
    seen: [1.4.1]
  spare-elements:
    operators: [aten.linear.default, aten.mm.default, aten.bmm.default]
    when: not math.isfinite(x.spare)
    effect: wrong
    cause: an earlier root made the unused end of a texel NaN or infinite, and the product includes it
    advice: Add a small number before the root, or make the last dimension a multiple of 4.
    seen: [1.4.1]
  spare-channels:
    operators: *convolutions
    when: >
      not math.isfinite(x.spare)
      and (transposed or weight.dims[:2] != [groups, 1] if x.rank == 4 else weight.dims[2] == 1)
    effect: wrong
    cause: an earlier root made the unused end of a texel NaN or infinite, and the convolution includes it
    advice: Add a small number before the root, or make the channels a multiple of 4.
    seen: [1.4.1]
  addmm-constant-left:
    operators: [aten.addmm.default]
    when: constant(mat1)
    effect: aborts
    cause: the runtime cannot take a constant as the left matrix
    advice: Write `a @ b + c`.
    seen: [1.4.1]
  linear-computed-weight:
    operators: [aten.linear.default]
    when: not constant(weight) or not (bias is None or constant(bias))
    effect: aborts
    cause: a product with a transposed matrix becomes `linear`, for which the runtime needs constants
    advice: Use a batched product, as in `torch.bmm(a[None], b[None].mT)[0]`.
    seen: [1.4.1]

  # Indexing and shapes

  gather-negative-dimension:
    operators: [aten.gather.default]
    when: dim < 0
    effect: wrong
    cause: the runtime misreads a negative `dim`
    advice: Count `dim` from the front.
    seen: [1.4.1]
  negative-index:
    operators: [aten.index.Tensor]
    when: (indices[0].values < 0).any()
    effect: wrong
    cause: the shader does not count a negative index from the end
    advice: Add the length to negative indices.
    seen: [1.4.1]
  embedding-computed-table:
    operators: [aten.embedding.default]
    when: not constant(weight)
    effect: aborts
    cause: the runtime needs a constant table
    advice: Use `index_select`, or compute the table before export.
    seen: [1.4.1]
  embedding-layout:
    operators: [aten.embedding.default]
    when: not out.is_buffer and (out.packed == HEIGHT or (out.packed == CHANNELS and out.size(CHANNELS) > 4))
    effect: wrong
    cause: the shader misplaces rows in the texture layout that a neighbouring operator needs
    advice: Keep `aten.embedding.default` on the CPU, with the option `operator_blocklist`.
    seen: [1.4.1]
  item-of-a-computed-tensor:
    operators: [et_vk.select_as_symint.default]
    when: not x.is_input
    effect: aborts
    cause: the runtime reads an integer only out of a delegate's input
    advice: Call `.item()` on the input, and compute with the integer.
    seen: [1.4.1]
  slice-before-the-start:
    operators: [aten.slice_copy.Tensor]
    when: start is not None and not symbolic(start) and start < -x.size(dim)
    effect: wrong
    cause: the shader does not clamp a start that lies before the first element
    advice: Keep the start within the tensor.
    seen: [1.4.1]

  # Quantised weights

  int4-single-row:
    operators: [et_vk.linear_qcs4w.default]
    when: x.size(HEIGHT) == 1
    effect: aborts
    cause: the runtime asks for a shader for one row that it does not have
    advice: Use int8 weights, or give the layer two rows or more.
    seen: [1.4.1]
  int4-features:
    operators: [et_vk.linear_qcs4w.default]
    when: x.size(WIDTH) % 4 or out.size(WIDTH) % 4
    effect: aborts
    cause: the runtime needs the input and output features in multiples of 4
    advice: Round the output features up to a multiple of 8, and the input features to a multiple of 4.
    seen: [1.4.1]
  int4-last-outputs:
    operators: [et_vk.linear_qcs4w.default]
    when: out.size(WIDTH) % 8 == 4
    effect: wrong
    cause: the runtime packs the weights of 8 outputs at a time
    advice: Round the output features up to a multiple of 8.
    seen: [1.4.1]
  quantised-float16:
    operators: [et_vk.linear_qcs4w.default, aten._weight_int8pack_mm.default]
    when: out.dtype == "float16" and not (x.size(WIDTH) % 4 or out.size(WIDTH) % 4)
    effect: aborts
    cause: the runtime has this shader only for float32
    advice: Turn `force_fp16` off.
    seen: [1.4.1]

  # Dynamic sizes

  dynamic-split:
    operators: [aten.split_with_sizes_copy.default]
    on_resize: true
    effect: wrong
    cause: its results keep the largest size, although the partitioner says that it can resize
    advice: Use slices.
    seen: [1.4.1]
  dynamic-embedding:
    operators: [aten.embedding.default]
    on_resize: true
    when: not indices.is_buffer and indices.packed == CHANNELS
    effect: wrong
    cause: in this texture layout, its result keeps the largest size
    advice: Keep `aten.embedding.default` on the CPU, with the option `operator_blocklist`.
    seen: [1.4.1]
  dynamic-slice-past-the-end:
    operators: [aten.slice_copy.Tensor]
    on_resize: true
    when: end is not None and x.values.shape[int(dim)] < abs(end) < 2**63 - 1
    effect: wrong
    cause: when it resizes, the runtime wraps an end that lies outside the tensor
    advice: Keep the end within the tensor, or leave it out.
    seen: [1.4.1]
  dynamic-slice-from-the-end:
    operators: [aten.slice_copy.Tensor]
    on_resize: true
    when: start is not None and not symbolic(start) and start >= x.size(dim)
    effect: aborts
    cause: when it resizes, the runtime wraps a start that lies at the end
    advice: Leave out the empty slice.
    seen: [1.4.1]
  dynamic-squeeze-first:
    operators: [aten.squeeze_copy.dims]
    on_resize: true
    when: not x.is_buffer and out.rank < x.rank and all(one == 0 or x.size(one) > 1 for one in dim)
    effect: wrong
    cause: when only the first dimension goes, the result keeps the largest size
    advice: Write `x[0]`.
    seen: [1.4.1]
  dynamic-squeeze-negative:
    operators: [aten.squeeze_copy.dims]
    on_resize: true
    when: x.is_buffer and any(one < 0 and x.size(one) == 1 for one in dim)
    effect: aborts
    cause: the runtime cannot resize a buffer that is squeezed at a negative dimension
    advice: Count the dimension from the front.
    seen: [1.4.1]
  dynamic-where-ranks:
    operators: [aten.where.self]
    on_resize: true
    when: >
      any(one.rank < out.rank and size > 1 and (size > whole or varies)
      for one in [x, self][: 1 + (self.rank > x.rank)] for size, whole, varies in zip(one.dims, out.dims, out.varies))
    effect: wrong
    cause: when it resizes, the runtime aligns shapes of different ranks at the front
    advice: Give the mask the result's rank, as in `mask[None]`.
    seen: [1.4.1]
  dynamic-convolution-edge:
    operators: *convolutions
    on_resize: true
    when: >
      not transposed and any(varies and amount for varies, amount in zip(x.varies[2:], padding)) and
      (weight.dims[:2] != [groups, 1] and weight.dims[2] > 1 if x.rank == 3 else weight.dims[:2] == [groups,
      1] and stride != dilation)
    effect: wrong
    cause: below the largest size, the shader reads an earlier call's values as padding
    advice: Pad with `F.pad` first, and give the convolution no padding.
    seen: [1.4.1]
  dynamic-fractional-range:
    operators: [aten.arange.start_step]
    on_resize: true
    when: abs(step) < 1
    effect: aborts
    cause: when it resizes, the runtime rounds the step to 0 and divides by it
    advice: Make a range of integers, and scale it.
    seen: [1.4.1]
  dynamic-padding:
    operators: [aten.constant_pad_nd.default]
    when: symbolic(pad)
    effect: aborts
    cause: the runtime needs constant amounts of padding
    advice: Concatenate a block of the largest padding, and slice the result.
    seen: [1.4.1]
  dynamic-negative-permute:
    operators: [aten.permute_copy.default]
    on_resize: true
    when: min(dims) < 0
    effect: aborts
    cause: the runtime cannot resize a permutation with a negative dimension
    advice: Count the dimensions from the front.
    seen: [1.4.1]
  dynamic-upsample-to-a-size:
    operators: *upsamplings
    when: output_size and symbolic(output_size)
    effect: aborts
    cause: the runtime needs a constant `size`
    advice: Give `scale_factor`.
    seen: [1.4.1]
  dynamic-upsample-ratio:
    operators: *upsamplings
    on_resize: true
    when: any(x.varies[2:]) and (not symbolic(output_size) if output_size else arguments.get("align_corners"))
    effect: wrong
    cause: the shader keeps the ratio of the largest sizes
    advice: Give `scale_factor`, without `align_corners`.
    seen: [1.4.1]
