/** Where an actor listens, and what it accepts there. */
export interface Address<Message> {
  readonly subject: string;
  /** Checks what came off the bus. Throws, saying what is wrong, if it is not a message for this actor. */
  readonly parse: (value: unknown) => Message;
}
