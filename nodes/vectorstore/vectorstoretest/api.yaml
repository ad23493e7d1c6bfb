# The requests that the fake API accepts. Limits follow OpenAI's published document.
openapi: 3.1.0
info: {title: Vector stores, version: "1"}
x-shared:
  - &ok {"200": {description: Done.}}
  - &store {name: store, in: path, required: true, schema: {type: string}}
  - &file {name: file, in: path, required: true, schema: {type: string}}
  - &batch {name: batch, in: path, required: true, schema: {type: string}}
  - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100}}
  - &order {name: order, in: query, schema: {type: string, enum: [asc, desc]}}
  - &status {name: filter, in: query, schema: {type: string, enum: [in_progress, completed, failed, cancelled]}}
  - &labels {type: object, maxProperties: 16, additionalProperties: {type: string}}
  - &attributes {type: object, maxProperties: 16, additionalProperties: {type: [string, number, boolean]}}
  - &expiry
    type: [object, "null"]
    required: [anchor, days]
    properties: {anchor: {const: last_active_at}, days: {type: integer, minimum: 1, maximum: 365}}
  - &attachment
    type: object
    required: [file_id]
    additionalProperties: false
    properties:
      file_id: {type: string, minLength: 1}
      attributes: *attributes
      chunking_strategy:
        type: object
        required: [type, static]
        properties:
          type: {const: static}
          static: {type: object, required: [max_chunk_size_tokens, chunk_overlap_tokens]}
paths:
  /files:
    post:
      responses: *ok
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file, purpose]
              properties: {file: {type: string, format: binary}, purpose: {type: string, enum: [assistants]}}
  /files/{file}: {parameters: [*file], get: {responses: *ok}, delete: {responses: *ok}}
  /vector_stores:
    get: {parameters: [*limit, *order], responses: *ok}
    post:
      responses: *ok
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {name: {type: string}, description: {type: string}, metadata: *labels, expires_after: *expiry}
  /vector_stores/{store}:
    parameters: [*store]
    get: {responses: *ok}
    delete: {responses: *ok}
    post:
      responses: *ok
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {name: {type: string}, metadata: *labels, expires_after: *expiry}}
  /vector_stores/{store}/search:
    parameters: [*store]
    post:
      responses: *ok
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query]
              additionalProperties: false
              properties:
                query: {type: string}
                rewrite_query: {type: boolean}
                max_num_results: {type: integer, minimum: 1, maximum: 50}
                filters: {type: object, required: [type]}
                ranking_options: {type: object, additionalProperties: false, properties: {score_threshold: {type: number}}}
  /vector_stores/{store}/files:
    parameters: [*store]
    get: {parameters: [*limit, *order, *status], responses: *ok}
    post: {responses: *ok, requestBody: {required: true, content: {application/json: {schema: *attachment}}}}
  /vector_stores/{store}/files/{file}:
    parameters: [*store, *file]
    get: {responses: *ok}
    delete: {responses: *ok}
    post:
      responses: *ok
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [attributes], properties: {attributes: *attributes}}}}
  /vector_stores/{store}/files/{file}/content: {parameters: [*store, *file], get: {responses: *ok}}
  /vector_stores/{store}/file_batches:
    parameters: [*store]
    post:
      responses: *ok
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [files]
              additionalProperties: false
              properties: {files: {type: array, minItems: 1, maxItems: 2000, items: *attachment}}
  /vector_stores/{store}/file_batches/{batch}: {parameters: [*store, *batch], get: {responses: *ok}}
  /vector_stores/{store}/file_batches/{batch}/cancel: {parameters: [*store, *batch], post: {responses: *ok}}
  /vector_stores/{store}/file_batches/{batch}/files:
    parameters: [*store, *batch]
    get: {parameters: [*limit, *order, *status], responses: *ok}
