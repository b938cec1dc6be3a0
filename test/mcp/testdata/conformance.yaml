# The tools that the conformance suite asks a server to have.
turn_policy: {max_tool_calls: 1000}
tools:
  allow:
    - test_simple_text
    - test_error_handling
    - test_image_content
    - test_audio_content
    - test_embedded_resource
    - test_multiple_content_types
    - json_schema_2020_12_tool
  define:
    test_simple_text: {description: Text., read_only: true, result: '"Some text."'}
    test_error_handling: {description: An error., read_only: true, result: "1", verify: [{expect: result == 2, reason: It is not 2.}]}
    test_image_content:
      description: A picture.
      read_only: true
      result: {content: [&image {type: '"image"', mimeType: '"image/png"', data: '"iVBORw0KGgo="'}]}
    test_audio_content:
      description: A sound.
      read_only: true
      result: {content: [{type: '"audio"', mimeType: '"audio/wav"', data: '"UklGRg=="'}]}
    test_embedded_resource:
      description: A file.
      read_only: true
      result: {content: [&file {type: '"resource"', resource: {uri: '"test://a"', mimeType: '"text/plain"', text: '"A file."'}}]}
    test_multiple_content_types:
      description: Several things.
      read_only: true
      result: {content: [{type: '"text"', text: '"Both:"'}, *image, *file]}
    json_schema_2020_12_tool:
      description: A schema with many keywords.
      read_only: true
      result: args
      input:
        $schema: https://json-schema.org/draft/2020-12/schema
        type: object
        $defs:
          address: {$anchor: addressDef, type: object, properties: {street: {type: string}, city: {type: string}}}
        properties:
          name: {type: string}
          address: {$ref: "#/$defs/address"}
          contactMethod: {type: string, enum: [phone, email]}
          phone: {type: string}
          email: {type: string}
        allOf: [{anyOf: [{required: [phone]}, {required: [email]}]}]
        if: {properties: {contactMethod: {const: phone}}, required: [contactMethod]}
        then: {required: [phone]}
        else: {required: [email]}
        additionalProperties: false
