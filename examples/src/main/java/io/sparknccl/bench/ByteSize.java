package io.sparknccl.bench;

import org.apache.spark.network.util.JavaUtils;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Parses 4096, 1k, 64m or 2g, in powers of 1024. */
final class ByteSize implements ITypeConverter<Long> {
  @Override
  public Long convert(String text) {
    long bytes = JavaUtils.byteStringAsBytes(text);
    if (bytes < 1) {
      throw new TypeConversionException("a size must be at least one byte");
    }
    return bytes;
  }
}
