<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.sparknccl</groupId>
    <artifactId>spark-nccl-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>spark-nccl-rendezvous</artifactId>
  <description>How ranks find each other and learn of the first failure; needs only the JDK</description>
</project>
