"""All access to the JVM through py4j."""
