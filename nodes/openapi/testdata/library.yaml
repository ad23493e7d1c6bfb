openapi: 3.0.3
info: {title: Library, version: "1", description: Books and their shelves.}
servers: [{url: "http://library.invalid/v1"}]
paths:
  /books:
    get:
      operationId: listBooks
      summary: List books.
      tags: [Books]
      parameters:
        - {name: limit, in: query, required: true, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, style: pipeDelimited, explode: false, schema: {type: array, items: {type: integer}}}
        - name: year
          in: query
          style: deepObject
          explode: true
          schema: {type: object, properties: {from: {type: integer}, to: {type: integer}}}
        - name: where
          in: query
          content: {application/json: {schema: {type: object, properties: {lent: {type: boolean}}}}}
        - {name: X-Trace, in: header, required: true, schema: {type: string}}
        - {name: branch, in: cookie, required: true, schema: {type: string}}
      responses: &ok {"200": {description: Done.}}
    post:
      operationId: addBook
      summary: Add a book to the catalogue.
      tags: [Books]
      requestBody: {$ref: "#/components/requestBodies/Book"}
      responses: *ok
  /books/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get: {operationId: getBook, summary: Get one book., tags: [Books], responses: *ok}
    put: {operationId: replaceBook, tags: [Books], requestBody: {$ref: "#/components/requestBodies/Book"}, responses: *ok}
    delete: {tags: [Books, Admin], responses: *ok}
  /books/{id}/cover:
    parameters: [{$ref: "#/components/parameters/Id"}]
    put:
      operationId: setCover
      requestBody:
        required: true
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses: *ok
  /books/{id}/scans?beta=true:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: addScans
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [pages, dpi]
              properties:
                pages: {type: array, items: {type: string, format: binary}}
                dpi: {type: integer}
                scanner: {type: object, properties: {model: {type: string}}}
      responses: *ok
  /loans:
    post:
      operationId: lendBook
      tags: [Loans]
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [member, books]
              properties: {member: {type: string}, books: {type: array, items: {type: integer}}}
      responses: *ok
  /shelves:
    post:
      operationId: addShelf
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Shelf"}}}}
      responses: *ok
components:
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: integer, format: int64, minimum: 1}}
  requestBodies:
    Book: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Book"}}}}
  schemas:
    Book:
      type: object
      required: [id, title]
      properties:
        id: {type: integer, readOnly: true}
        title: {type: string, minLength: 1}
        subtitle: {type: string, nullable: true}
    Shelf:
      type: object
      required: [name]
      properties:
        name: {type: string}
        shelves: {type: array, items: {$ref: "#/components/schemas/Shelf"}}
